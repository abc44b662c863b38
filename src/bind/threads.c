/* gpuexec.core.threads: a pool of threads, each with a Lua state of its own, that answer tasks from one queue.
 * Tasks and answers are lists of strings. The pool keeps a task's strings alive, so only the thread copies them. */
#define _GNU_SOURCE /* NOLINT: the affinity mask needs it */
#include <errno.h>
#include <lualib.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "bind/fields.h"
#include "bind/topics.h"
#include "cuda/message.h"

#define POOL "gpuexec.pool"

enum { STACK_BYTES = 16 << 20, MOST_THREADS = 1024, MOST_CORES = 8192, CLAIM_BYTES = 64, SETUP = 0 };
enum { CHARGED_AT_ONCE = 1 << 20 };

typedef struct {
  const char *start;
  size_t size;
} piece;

/* Lua owns it. It is in the queue of tasks, in a thread's hands, or among the answers. */
typedef struct task {
  struct task *next;
  lua_Integer id;
  bool answered;
  gx_writer answer; /* its strings, or else an error's text */
  size_t count;
  piece pieces[];
} task;

typedef struct {
  task *first, *last;
} queue;

typedef struct pool pool;

typedef struct {
  pool *pool;
  pthread_t thread;
  task *task;
  char claim[CLAIM_BYTES + 1];
  long long uncharged_bytes;
} member;

struct pool {
  bool open;
  atomic_bool stopping;
  int niceness;
  atomic_llong bytes_left; /* for all its states together */
  const task *setup;
  pthread_mutex_t lock;
  pthread_cond_t has_task, has_answer;
  queue tasks, answers;
  size_t started, size;
  member members[];
};

static void enqueue(queue *q, task *t, bool in_front) {
  t->next = in_front ? q->first : NULL;
  if (!q->first || !in_front) {
    *(q->first ? &q->last->next : &q->first) = t;
    q->last = t;
  } else {
    q->first = t;
  }
}

static task *dequeue(queue *q) {
  task *t = q->first;
  if (t) q->first = t->next;
  return t;
}

/* A thread's side. */

static member *member_of(lua_State *L) {
  return *(member **)lua_getextraspace(L);
}

/* Many copies of a script could take all the memory where one has room, so they fail first. */
static void *allocate(void *owner, void *block, size_t old_size, size_t size) {
  member *self = owner;
  long long growth = (long long)size - (long long)(block ? old_size : 0), charge = self->uncharged_bytes + growth;
  if (charge > CHARGED_AT_ONCE && growth > 0 && charge > self->pool->bytes_left) return NULL;
  void *moved = size ? realloc(block, size) : NULL;
  if (size && !moved) return NULL;
  if (!size) free(block);
  self->uncharged_bytes = llabs(charge) > CHARGED_AT_ONCE ? 0 : charge;
  if (charge != self->uncharged_bytes) self->pool->bytes_left -= charge;
  return moved;
}

static void stop_if_asked(lua_State *L, lua_Debug *unused) {
  (void)unused;
  if (atomic_load_explicit(&member_of(L)->pool->stopping, memory_order_relaxed)) luaL_error(L, "interrupted!");
}

static void push_pieces(lua_State *L, const task *t) {
  lua_createtable(L, (int)t->count, 0);
  for (size_t i = 0; i < t->count; i++) {
    lua_pushlstring(L, t->pieces[i].start, t->pieces[i].size);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
}

/* claim(key) gives the id of another task in hand that has claimed the key; or else nothing, and claims it. */
static int claim(lua_State *L) {
  member *self = member_of(L);
  const char *key = luaL_checkstring(L, 1);
  luaL_argcheck(L, *key && strlen(key) <= CLAIM_BYTES, 1, "is no key");
  lua_Integer owner = 0;
  pthread_mutex_lock(&self->pool->lock);
  for (const member *other = self->pool->members; other < self->pool->members + self->pool->size; other++) {
    if (other != self && strcmp(other->claim, key) == 0) owner = other->task->id;
  }
  if (!owner) memcpy(self->claim, key, strlen(key) + 1);
  pthread_mutex_unlock(&self->pool->lock);
  lua_pushinteger(L, owner);
  return owner != 0;
}

/* The setup's first string is a chunk. It gets the whole list and `claim`, and returns the function that answers. */
static int boot(lua_State *L) {
  const task *setup = member_of(L)->pool->setup;
  luaL_openlibs(L);
  luaL_requiref(L, "gpuexec.core", luaopen_gpuexec_core, false);
  if (luaL_loadbuffer(L, setup->pieces[0].start, setup->pieces[0].size, "=thread") != LUA_OK) return lua_error(L);
  push_pieces(L, setup);
  lua_pushcfunction(L, claim);
  lua_call(L, 2, 1);
  return 1;
}

static int answer(lua_State *L) {
  task *t = member_of(L)->task;
  push_pieces(L, t);
  lua_call(L, 1, 1);
  luaL_checktype(L, 1, LUA_TTABLE);
  for (lua_Integer i = 1; lua_rawgeti(L, 1, i) == LUA_TSTRING; i++, lua_pop(L, 1))
    gx_write_bytes(&t->answer, lua_tostring(L, -1), lua_rawlen(L, -1));
  t->answered = true;
  return 0;
}

/* Hands in the task in hand, if any, and waits for the next. NULL when the pool closes. */
static task *exchange(member *self) {
  pool *p = self->pool;
  pthread_mutex_lock(&p->lock);
  if (self->task) enqueue(&p->answers, self->task, false);
  self->claim[0] = '\0';
  pthread_cond_signal(&p->has_answer);
  while (!p->stopping && !p->tasks.first)
    pthread_cond_wait(&p->has_task, &p->lock);
  self->task = p->stopping ? NULL : dequeue(&p->tasks);
  pthread_mutex_unlock(&p->lock);
  return self->task;
}

/* A state that failed to start answers every task with its error. */
static void *serve(void *argument) {
  member *self = argument;
  id_t thread = (id_t)syscall(SYS_gettid); /* on Linux a thread has its own priority, which its children inherit */
  setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) + self->pool->niceness);
  lua_State *L = lua_newstate(allocate, self);
  bool booted = false;
  if (L) {
    *(member **)lua_getextraspace(L) = self;
    lua_sethook(L, stop_if_asked, LUA_MASKCALL, 0); /* no other thread may set it later */
    lua_pushcfunction(L, boot);
    booted = lua_pcall(L, 0, 1, 0) == LUA_OK;
  }
  for (task *t = exchange(self); t; t = exchange(self)) {
    if (booted) {
      lua_settop(L, 1);
      lua_pushcfunction(L, answer);
      lua_pushvalue(L, 1);
      lua_pcall(L, 1, 0, 0);
    }
    if (t->answered) continue;
    gx_writer_clear(&t->answer);
    gx_write_text(&t->answer, L && lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "an error with no text");
  }
  if (L) lua_close(L);
  return NULL;
}

/* The pool's side. Its user value holds each task by id, and each task's holds its strings. */

static pool *check_pool(lua_State *L) {
  pool *p = luaL_checkudata(L, 1, POOL);
  luaL_argcheck(L, p->open, 1, "the pool is closed");
  return p;
}

static task *new_task(lua_State *L, int owner, lua_Integer id, int list) {
  luaL_checktype(L, list, LUA_TTABLE);
  size_t count = lua_rawlen(L, list), size = sizeof(task) + count * sizeof(piece);
  lua_getiuservalue(L, owner, 1);
  if (lua_rawgeti(L, -1, id) != LUA_TNIL) luaL_error(L, "the pool has a task %I already", id);
  task *t = memset(lua_newuserdatauv(L, size, 1), 0, size);
  lua_createtable(L, (int)count, 0);
  for (t->id = id; t->count < count; t->count++) {
    luaL_argcheck(L, lua_rawgeti(L, list, (lua_Integer)t->count + 1) == LUA_TSTRING, list, "must hold only strings");
    t->pieces[t->count] = (piece){lua_tostring(L, -1), lua_rawlen(L, -1)};
    lua_rawseti(L, -2, (lua_Integer)t->count + 1);
  }
  lua_setiuservalue(L, -2, 1);
  lua_rawseti(L, -3, id);
  lua_pop(L, 2);
  return t;
}

/* Signals are for the host's own threads. */
static int start_thread(member *m) {
  sigset_t all, before;
  pthread_attr_t attributes;
  int problem = pthread_attr_init(&attributes);
  if (problem) return problem;
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  problem = pthread_create(&m->thread, &attributes, serve, m);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
  return problem;
}

/* pool:grow(count) starts threads until it has that many, or no more can be had, and gives how many it has. */
static int grow(lua_State *L) {
  pool *p = check_pool(L);
  lua_Integer wanted = luaL_checkinteger(L, 2);
  while ((lua_Integer)p->started < wanted && p->started < p->size) {
    p->members[p->started].pool = p;
    if (start_thread(&p->members[p->started]) != 0) break;
    p->started++;
  }
  lua_pushinteger(L, (lua_Integer)p->started);
  return 1;
}

/* pool:send(id, strings, urgent) */
static int send_task(lua_State *L) {
  pool *p = check_pool(L);
  lua_Integer id = luaL_checkinteger(L, 2);
  luaL_argcheck(L, id > 0, 2, "must be above 0");
  bool urgent = lua_toboolean(L, 4);
  task *t = new_task(L, 1, id, 3);
  pthread_mutex_lock(&p->lock);
  enqueue(&p->tasks, t, urgent);
  pthread_cond_signal(&p->has_task);
  pthread_mutex_unlock(&p->lock);
  return 0;
}

static task *await_answer(pool *p, double seconds) {
  struct timespec deadline;
  clock_gettime(CLOCK_MONOTONIC, &deadline);
  long long nanoseconds = deadline.tv_nsec + (long long)(seconds * 1e9);
  deadline = (struct timespec){deadline.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
  pthread_mutex_lock(&p->lock);
  while (!p->answers.first && seconds > 0 && pthread_cond_timedwait(&p->has_answer, &p->lock, &deadline) != ETIMEDOUT)
    continue;
  task *t = p->answers.first; /* it stays there until it is copied, so that an error can't leak it */
  pthread_mutex_unlock(&p->lock);
  return t;
}

/* pool:receive(seconds) gives a task's id and its answer; or its id, nil and an error; or nothing. */
static int receive(lua_State *L) {
  pool *p = check_pool(L);
  double seconds = luaL_checknumber(L, 2);
  luaL_argcheck(L, seconds >= 0 && seconds <= 3600, 2, "out of range");
  task *t = await_answer(p, seconds);
  if (!t) return 0;
  gx_reader reader = {t->answer.data, t->answer.size, false};
  bool answered = t->answered && !t->answer.broken;
  lua_pushinteger(L, t->id);
  answered ? lua_newtable(L) : lua_pushnil(L);
  for (lua_Integer i = 1; answered && reader.left > 0; i++) {
    size_t size = 0;
    const char *bytes = gx_read_bytes(&reader, &size);
    lua_pushlstring(L, bytes, size);
    lua_rawseti(L, -2, i);
  }
  lua_pushstring(L, answered ? NULL : t->answer.broken ? "not enough memory" : t->answer.data);
  pthread_mutex_lock(&p->lock);
  dequeue(&p->answers);
  pthread_mutex_unlock(&p->lock);
  gx_writer_free(&t->answer);
  lua_getiuservalue(L, 1, 1);
  lua_pushnil(L);
  lua_rawseti(L, -2, t->id);
  lua_pop(L, 1);
  return 3;
}

/* Tasks in hand end at their next call of a function. */
static int close_pool(lua_State *L) {
  pool *p = luaL_checkudata(L, 1, POOL);
  if (!p->open) return 0;
  p->open = false;
  pthread_mutex_lock(&p->lock);
  p->stopping = true;
  pthread_cond_broadcast(&p->has_task);
  pthread_mutex_unlock(&p->lock);
  for (size_t i = 0; i < p->started; i++)
    pthread_join(p->members[i].thread, NULL);
  for (task *t = p->answers.first; t; t = t->next)
    gx_writer_free(&t->answer);
  pthread_cond_destroy(&p->has_task);
  pthread_cond_destroy(&p->has_answer);
  pthread_mutex_destroy(&p->lock);
  lua_pushnil(L);
  lua_setiuservalue(L, 1, 1);
  return 0;
}

/* pool(setup, size, niceness, most_bytes) has no threads until it is grown. */
static int new_pool(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"close", close_pool}, {"grow", grow}, {"send", send_task}, {"receive", receive}, {NULL, NULL}};
  lua_Integer size = luaL_checkinteger(L, 2), niceness = luaL_checkinteger(L, 3), bytes = luaL_checkinteger(L, 4);
  luaL_argcheck(L, lua_istable(L, 1) && lua_rawlen(L, 1) > 0, 1, "needs a chunk");
  luaL_argcheck(L, size >= 1 && size <= MOST_THREADS, 2, "out of range");
  luaL_argcheck(L, niceness >= 0 && niceness < 20, 3, "out of range");
  pool *p = gx_new_object(L, sizeof *p + (size_t)size * sizeof(member), POOL, methods, 0);
  lua_newtable(L);
  lua_setiuservalue(L, -2, 1);
  p->setup = new_task(L, lua_gettop(L), SETUP, 1);
  p->size = (size_t)size;
  p->niceness = (int)niceness;
  p->bytes_left = bytes;
  pthread_condattr_t monotonic;
  pthread_condattr_init(&monotonic);
  pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
  pthread_cond_init(&p->has_answer, &monotonic);
  pthread_condattr_destroy(&monotonic);
  pthread_cond_init(&p->has_task, NULL);
  pthread_mutex_init(&p->lock, NULL);
  p->open = true;
  return 1;
}

/* How many cores the process may run on. */
static int count_cores(lua_State *L) {
  cpu_set_t sets[MOST_CORES / CPU_SETSIZE];
  lua_pushinteger(L, sched_getaffinity(0, sizeof sets, sets) == 0 ? CPU_COUNT_S(sizeof sets, sets) : 1);
  return 1;
}

static int count_memory(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return 1;
}

void gx_open_threads(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"pool", new_pool}, {"cores", count_cores}, {"memory", count_memory}, {NULL, NULL}};
  luaL_newlib(L, functions);
}
