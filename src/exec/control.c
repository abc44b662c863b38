/* Runs one warp: issues its instructions, splits it at branches and gathers it again. */
#include "exec/state.h"

#include <inttypes.h>

enum { MAX_PRODUCTS = 20000 /* computed for one prediction */ };

typedef enum { FAILED, CONTINUES, REGROUPS, YIELDS, RETRIES } flow;

static gx_group *top(gx_warp *warp) {
  return &warp->groups[warp->group_count - 1];
}

static gx_group remove_group(gx_warp *warp, int index) {
  gx_group removed = warp->groups[index];
  memmove(&warp->groups[index], &warp->groups[index + 1], (size_t)(--warp->group_count - index) * sizeof removed);
  return removed;
}

static void demote_top(gx_warp *warp) {
  gx_group demoted = *top(warp);
  memmove(&warp->groups[1], &warp->groups[0], (size_t)(warp->group_count - 1) * sizeof demoted);
  warp->groups[0] = demoted;
}

static bool waits_alike(const gx_group *a, const gx_group *b) {
  return a->wait == b->wait && a->awaited == b->awaited;
}

static bool is_gathered(const gx_warp *warp, const gx_group *group) {
  uint32_t missing = group->wait == GX_AT_CONVERGE ? warp->registers[group->awaited].lanes[__builtin_ctz(group->lanes)]
                                                   : group->awaited;
  for (int i = 0; i < warp->group_count; i++) {
    if (waits_alike(&warp->groups[i], group)) missing &= ~warp->groups[i].lanes;
  }
  return !(missing & warp->live);
}

/* Frees the groups that wait with this one, merges those that go on at the same place, and puts it on top. */
static void release(gx_warp *warp, int index) {
  gx_group group = remove_group(warp, index);
  for (int i = warp->group_count - 1; group.wait != GX_RUNS && i >= 0; i--) {
    if (!waits_alike(&warp->groups[i], &group)) continue;
    warp->groups[i].wait = GX_RUNS;
    if (warp->groups[i].next == group.next) group.lanes |= remove_group(warp, i).lanes;
  }
  group.wait = GX_RUNS;
  warp->groups[warp->group_count++] = group;
}

/* Where every group waits for another, the hardware lets one go as well. */
static gx_wait choose_group(gx_warp *warp) {
  int chosen = warp->group_count - 1;
  while (chosen >= 0 && warp->groups[chosen].wait != GX_RUNS && !is_gathered(warp, &warp->groups[chosen]))
    chosen--;
  if (chosen < 0) {
    for (chosen = warp->group_count - 1; chosen > 0 && warp->groups[chosen].wait == GX_AT_BARRIER;)
      chosen--;
  }
  gx_wait wait = warp->groups[chosen].wait;
  release(warp, chosen);
  return wait;
}

static flow wait_for(gx_warp *warp, gx_wait wait, uint32_t awaited) {
  top(warp)->wait = wait;
  top(warp)->awaited = awaited;
  return REGROUPS;
}

/* Sends some of the running group's lanes to `target`. The others go on first. */
static flow send(const gx_issue *issue, uint32_t lanes, uint64_t target, gx_step *step) {
  gx_warp *warp = issue->warp;
  if (target >= issue->executor->program->codes.count || issue->executor->analysis.notes[target].rank == GX_NONE) {
    gx_report(issue->executor->problem, GX_PROBLEM_FAULT, "jumps to an address that holds no code");
    gx_blame(issue, (unsigned)__builtin_ctz(lanes));
    return FAILED;
  }
  step->kind = GX_STEP_TAKEN;
  gx_group *group = top(warp);
  if (lanes != group->lanes) {
    group[1] = *group;
    group[1].lanes &= ~lanes;
    group->lanes = lanes;
    warp->group_count++;
  }
  group->next = (int32_t)target;
  return REGROUPS;
}

static flow jump(const gx_issue *issue, gx_step *step) {
  const gx_code *code = issue->code;
  const uint32_t *targets = issue->warp->registers[code->sources[0].slot].lanes;
  uint32_t base =
      code->action == GX_DO_JUMP ? (uint32_t)(code->sources[1].value + (issue->index + 1ULL) * GX_CODE_BYTES) : 0;
  if (!gx_decide(issue, code->sources[0].slot, issue->lanes)) return FAILED;
  for (uint32_t left = issue->lanes; left;) {
    uint32_t target = targets[__builtin_ctz(left)], same = 0;
    GX_EACH_OF(left) same |= (uint32_t)(targets[lane] == target) << lane;
    if (send(issue, same, (target + base) / GX_CODE_BYTES, step) == FAILED) return FAILED;
    left &= ~same;
  }
  return REGROUPS;
}

static flow stop(const gx_issue *issue, gx_problem_kind kind, const char *why) {
  gx_report(issue->executor->problem, kind, "%s", why);
  gx_blame(issue, (unsigned)__builtin_ctz(issue->lanes));
  return FAILED;
}

static flow call_system(const gx_issue *issue) {
  const gx_code *code = issue->code;
  uint32_t callee = code->sources[0].kind == GX_OPERAND_REGISTER
                        ? issue->warp->registers[code->sources[0].slot].lanes[__builtin_ctz(issue->lanes)]
                        : (uint32_t)code->sources[0].value;
  if (callee == GX_CALL_ASSERT) return stop(issue, GX_PROBLEM_FAULT, "fails an assertion");
  if (callee != GX_CALL_PRINTF)
    return stop(issue, GX_PROBLEM_UNSUPPORTED,
                "the function that it calls is outside its own code (as with malloc, a launch, -G or -rdc)");
  gx_assume(issue->executor, issue->index, GX_ASSUME_PRINTF);
  return CONTINUES;
}

static uint32_t first_value(const gx_issue *issue, const gx_operand *operand, uint32_t otherwise) {
  if (operand->kind == GX_OPERAND_NONE) return otherwise;
  uint32_t value = issue->warp->registers[operand->slot].lanes[__builtin_ctz(issue->lanes)];
  if (operand->kind == GX_OPERAND_CONSTANT)
    gx_read_constant(issue, operand->bank, operand->value, sizeof value, &value);
  if (operand->kind == GX_OPERAND_INTEGER) value = (uint32_t)operand->value;
  return operand->invert ? ~value : value;
}

static flow gather_lanes(const gx_issue *issue) {
  if (!gx_decide(issue, issue->code->sources[0].slot, issue->lanes)) return FAILED;
  uint32_t lanes = first_value(issue, &issue->code->sources[0], issue->code->action == GX_DO_BRANCH ? 0 : GX_ALL_LANES);
  gx_group *group = top(issue->warp);
  if (gx_has(issue->code, GX_MOD_EXCLUSIVE) && group->lanes & lanes && group->lanes & ~lanes) {
    /* Lanes that named other masks come to this instruction again, in their own turn. */
    group[1] = *group;
    group[1].lanes &= lanes;
    *group = (gx_group){issue->index, issue->index, group->lanes & ~lanes, .admitted = true};
    issue->warp->group_count++;
    return wait_for(issue->warp, GX_AT_WARP_SYNC, lanes);
  }
  return lanes & issue->warp->live & ~top(issue->warp)->lanes ? wait_for(issue->warp, GX_AT_WARP_SYNC, lanes)
                                                              : CONTINUES;
}

static flow branch(const gx_issue *issue, gx_step *step) {
  const gx_code *code = issue->code;
  if (gx_has(code, GX_MOD_DIV)) return gather_lanes(issue);
  flow result = send(issue, issue->lanes, (uint64_t)code->target, step);
  bool gathers = gx_has(code, GX_MOD_CONV) && result != FAILED && top(issue->warp)->lanes == issue->lanes;
  return gathers && gather_lanes(issue) == FAILED ? FAILED : result;
}

/* The lanes of a split warp arrive one group at a time; the last to come arrives for all. */
static flow barrier(const gx_issue *issue, gx_step *step) {
  const gx_code *code = issue->code;
  gx_warp *warp = issue->warp;
  if (!gx_decide(issue, code->sources[0].slot, issue->lanes) ||
      !gx_decide(issue, code->sources[1].slot, issue->lanes)) {
    return FAILED;
  }
  uint32_t id = first_value(issue, &code->sources[0], 0), threads = first_value(issue, &code->sources[1], 0);
  /* One register can hold both numbers. */
  if (code->sources[1].slot != GX_ZERO && code->sources[1].slot == code->sources[0].slot) threads >>= 4;
  uint32_t warps = (threads & 0xfff) / GX_LANES;
  step->kind = GX_STEP_BARRIER;
  step->detail = id % GX_BARRIERS + 256 * warps;
  if (!gx_has(code, GX_MOD_ARV)) warp->order = ((warp->order >> 32) + 1) << 32;
  if (!issue->executor->analysis.shares_values) return CONTINUES;
  gx_arrive(issue, id % GX_BARRIERS, warps);
  return YIELDS;
}

static flow transfer_control(const gx_issue *issue, gx_step *step) {
  const gx_code *code = issue->code;
  gx_warp *warp = issue->warp;
  gx_vector *convergence = &warp->registers[code->sources[0].slot], members;
  switch (code->action) {
  case GX_DO_BRANCH: return branch(issue, step);
  case GX_DO_CALL:
    if (gx_has(code, GX_MOD_ABS)) return call_system(issue);
    return code->source_count > 0 ? jump(issue, step) : send(issue, issue->lanes, (uint64_t)code->target, step);
  case GX_DO_JUMP:
  case GX_DO_RETURN: return jump(issue, step);
  case GX_DO_EXIT:
    warp->live &= ~issue->lanes;
    if (!(top(warp)->lanes &= ~issue->lanes)) warp->group_count--;
    return REGROUPS;
  case GX_DO_TRAP: return stop(issue, GX_PROBLEM_FAULT, "traps");
  case GX_DO_DIVERGE:
    GX_EACH_LANE members.lanes[lane] = issue->lanes;
    gx_write(warp, code->result.slot, &members, issue->lanes, 0, 0);
    return CONTINUES;
  case GX_DO_BREAK: GX_EACH_LANE convergence->lanes[lane] &= ~issue->lanes; return CONTINUES;
  case GX_DO_CONVERGE: return warp->group_count > 1 ? wait_for(warp, GX_AT_CONVERGE, code->sources[0].slot) : CONTINUES;
  case GX_DO_WARP_SYNC: return gather_lanes(issue);
  case GX_DO_BARRIER: return barrier(issue, step);
  case GX_DO_REFUSE: return stop(issue, GX_PROBLEM_UNSUPPORTED, "the model doesn't understand it");
  default:
    if (code->sleeps) gx_assume(issue->executor, issue->index, GX_ASSUME_SLEEP);
    return CONTINUES;
  }
}

static void make_unknown(const gx_issue *issue, uint32_t lanes, gx_doubt doubt) {
  gx_warp *warp = issue->warp;
  GX_EACH_SLOT(slot, &issue->code->writes) {
    gx_write(warp, slot, &warp->registers[slot], issue->code->uniform ? GX_ALL_LANES : lanes, GX_ALL_LANES, doubt);
  }
}

static void compute(const gx_issue *issue, const gx_note *note, gx_step *step) {
  const gx_code *code = issue->code;
  /* The slice can't tell apart what shares memory, so most products that it asks for steer nothing. */
  if (code->action == GX_DO_OPAQUE || (code->action == GX_DO_MMA && issue->executor->products++ >= MAX_PRODUCTS)) {
    make_unknown(issue, issue->lanes, GX_DOUBT_FATAL | ((gx_doubt)issue->index + 1));
    return;
  }
  gx_operation operation;
  gx_gather(issue, &operation);
  if (code->action < GX_DO_REAL_ADD) {
    gx_compute_integer(&operation);
  } else if (code->action < GX_DO_SPECIAL) {
    gx_compute_real(&operation);
  } else {
    gx_compute_collective(issue, &operation);
  }
  if (code->action == GX_DO_MATCH && !gx_has(code, GX_MOD_ALL)) {
    /* It takes a pass for each distinct value, as a load of constants does for each address. */
    step->kind = GX_STEP_CONSTANT;
    GX_EACH_OF(issue->lanes) step->detail += !(operation.results[0].lanes[lane] & ((1U << lane) - 1));
  }
  if (note->watch != GX_NONE) gx_watch(issue, &operation);
  gx_commit(issue, &operation);
}

/* The lanes that take the way out of a wait that is given up, or `taken` if this branch isn't it. */
static uint32_t leave_wait(const gx_issue *issue, uint32_t lanes, uint32_t taken) {
  const gx_analysis *analysis = &issue->executor->analysis;
  int32_t loop = issue->warp->abandoned_loop;
  if (issue->code->action != GX_DO_BRANCH && issue->code->action != GX_DO_EXIT) return taken;
  bool leaves = issue->code->action == GX_DO_EXIT || !gx_in_loop(analysis, issue->code->target, loop);
  if (!leaves && gx_in_loop(analysis, issue->index + 1, loop)) return taken;
  issue->warp->abandoned_loop = GX_NONE;
  return leaves ? lanes : 0;
}

/* Narrows the issue to the lanes that its predicates enable. */
static bool apply_guards(gx_issue *issue, const gx_note *note) {
  const gx_code *code = issue->code;
  const gx_warp *warp = issue->warp;
  uint32_t lanes = issue->lanes;
  bool steers = code->action >= GX_DO_BRANCH && code->action < GX_DO_BARRIER;
  unsigned condition = steers ? code->conditions[0].slot : GX_TRUE;
  uint32_t unknown = (warp->unknown[code->guard.slot] | warp->unknown[condition]) & lanes;
  issue->lanes &= gx_predicate_lanes(warp, &code->guard);
  if (steers) issue->lanes &= gx_predicate_lanes(warp, &code->conditions[0]);
  if (steers && warp->abandoned_loop != GX_NONE) issue->lanes = leave_wait(issue, lanes, issue->lanes);
  if (!unknown || code->action == GX_DO_NOTHING) return true;
  if (note->usual_side != GX_NONE) {
    issue->lanes = note->usual_side ? issue->lanes | unknown : issue->lanes & ~unknown;
    gx_assume(issue->executor, issue->index, GX_ASSUME_FAST_PATH);
    return true;
  }
  if (code->action >= GX_DO_LOAD)
    return gx_decide(issue, code->guard.slot, lanes) && gx_decide(issue, condition, lanes);
  make_unknown(issue, unknown & ~issue->lanes, warp->doubts[code->guard.slot]);
  return true;
}

static flow execute(gx_issue *issue, const gx_note *note, gx_step *step) {
  const gx_code *code = issue->code;
  if (gx_is_conditional(code) && !apply_guards(issue, note)) return FAILED;
  if (!issue->lanes) {
    if (code->action >= GX_DO_LOAD) step->kind = GX_STEP_IDLE;
    return CONTINUES;
  }
  if (code->action >= GX_DO_BRANCH) return transfer_control(issue, step);
  if (code->action < GX_DO_LOAD_CONSTANT) {
    compute(issue, note, step);
    return CONTINUES;
  }
  gx_outcome outcome = gx_access_memory(issue, step);
  if (outcome != GX_RETRY) return outcome == GX_DONE ? CONTINUES : FAILED;
  top(issue->warp)->next = issue->index;
  top(issue->warp)->admitted = true;
  demote_top(issue->warp);
  return RETRIES;
}

static flow enter_loop(gx_executor *executor, gx_warp *warp) {
  gx_group *group = top(warp);
  switch (gx_at_loop_head(executor, warp, group)) {
  case GX_LOOP_GO: return CONTINUES;
  case GX_LOOP_GATHER: return wait_for(warp, GX_AT_LOOP, group->awaited);
  case GX_LOOP_YIELD:
    group->admitted = true;
    demote_top(warp);
    return YIELDS;
  default: return FAILED;
  }
}

static flow outrun(const gx_issue *issue) {
  gx_report(issue->executor->problem, GX_PROBLEM_BUDGET, "%" PRIu64, issue->executor->launch->budget);
  gx_blame(issue, 0);
  return FAILED;
}

/* Runs the top group for as long as it stays the one to run. */
static flow run_group(gx_executor *executor, gx_warp *warp, bool gathered_at_barrier) {
  gx_block_run *run = executor->run;
  gx_group *group = top(warp);
  double threads = __builtin_popcount(group->lanes);
  for (flow result = CONTINUES;; gathered_at_barrier = false) {
    gx_issue issue = {executor, warp, &executor->program->codes.items[group->next], group->next, group->lanes};
    const gx_code *code = issue.code;
    const gx_note *note = &executor->analysis.notes[issue.index];
    if (note->heads != GX_NONE && !group->admitted && (result = enter_loop(executor, warp)) != CONTINUES) return result;
    group->admitted = code->action == GX_DO_BARRIER && warp->group_count > 1 && !gathered_at_barrier;
    if (group->admitted) return wait_for(warp, GX_AT_BARRIER, GX_ALL_LANES);
    if (run->executed >= executor->launch->budget) return outrun(&issue);
    gx_step step = {.instruction = (uint32_t)issue.index};
    group->previous = group->next++;
    if (code->guessed) gx_assume(executor, issue.index, GX_ASSUME_UNKNOWN_OPCODE);
    bool matters = note->needed || code->action > GX_DO_LOAD_CONSTANT ||
                   (code->action == GX_DO_LOAD_CONSTANT && code->sources[0].slot != GX_ZERO);
    if (matters && (result = execute(&issue, note, &step)) == FAILED) return FAILED;
    if (result == RETRIES) return YIELDS;
    if (!GX_APPEND(executor->problem, *warp->steps, step)) return FAILED;
    run->executed++;
    run->counts.instructions += warp->weight;
    run->counts.thread_instructions += warp->weight * threads;
    warp->clock += code->scheduling.stall * warp->weight;
    warp->order++;
    if (result != CONTINUES) return result;
    if ((size_t)group->next == executor->program->codes.count) return REGROUPS;
  }
}

bool gx_run_warp(gx_executor *executor, gx_warp *warp) {
  while (warp->group_count > 0) {
    gx_wait ended = warp->group_count == 1 && top(warp)->wait == GX_RUNS ? GX_RUNS : choose_group(warp);
    if ((size_t)top(warp)->next >= executor->program->codes.count) {
      return gx_report(executor->problem, GX_PROBLEM_LISTING, "the kernel runs off the end of its code");
    }
    flow result = run_group(executor, warp, ended == GX_AT_BARRIER);
    if (result != REGROUPS) return result == YIELDS;
  }
  return gx_close_loops(executor, warp);
}
