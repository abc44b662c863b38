/* Sets up what all blocks of a launch share: the analysis, the constant banks and the buffers. */
#include "exec/state.h"

#include <stdlib.h>

enum { USER_BANK = 3, SHARED_GRANULE = 128, RESERVED_SHARED = 1024, MAX_BANK_BYTES = 1 << 17 };

/* Where the driver puts a launch's description in constant bank 0, as the compiler's output shows. */
typedef struct {
  uint32_t block, grid, shared_window, local_window, stack_top, dynamic_shared, sms;
  uint32_t scratch;               /* the offset of cooperative groups' part of the reserved shared memory */
  uint32_t constants, parameters; /* their generic addresses */
  bool from_bank_start;           /* the latter is the bank's address */
} bank_layout;

#define ABSENT (UINT32_MAX / 2)

static const bank_layout *layout_of(const gx_program *program) {
  static const bank_layout turing = {0x0, 0xc, 0x18, 0x20, 0x28, 0x2c, 0x10c, 0x124, 0x50, 0x40, true},
                           hopper = {0x0, 0xc, ABSENT, 0x20, 0x28, 0x2c, 0x10c, 0x6c, 0xd0, 0x198, false},
                           blackwell = {0x360, 0x370, ABSENT, 0x2f8, 0x37c, 0x2ac, 0x2d0, 0x27c, 0x120, 0x348, false};
  return program->architecture < 90 ? &turing : program->architecture < 100 ? &hopper : &blackwell;
}

static void put_words(gx_executor *executor, uint32_t offset, const uint32_t *words, size_t count) {
  if (offset + count * sizeof *words > executor->launch->parameter_base) return;
  memcpy(executor->banks[0].bytes + offset, words, count * sizeof *words);
  memset(executor->driver_word_known + offset / 4, true, count);
}

static uint32_t own_shared_bytes(const gx_sass_launch *launch) {
  uint32_t bytes = launch->shared_base + launch->static_shared + launch->dynamic_shared;
  return (bytes + SHARED_GRANULE - 1) / SHARED_GRANULE * SHARED_GRANULE;
}

static void describe_launch(gx_executor *executor) {
  const bank_layout *layout = layout_of(executor->program);
  const gx_sass_launch *launch = executor->launch;
  put_words(executor, layout->block, launch->block, 3);
  put_words(executor, layout->grid, launch->grid, 3);
  put_words(executor, layout->shared_window, (const uint32_t[]){0, GX_SHARED_WINDOW}, 2);
  put_words(executor, layout->local_window, (const uint32_t[]){0, GX_LOCAL_WINDOW}, 2);
  put_words(executor, layout->stack_top, (const uint32_t[]){GX_STACK_TOP}, 1);
  put_words(executor, layout->dynamic_shared, &launch->dynamic_shared, 1);
  put_words(executor, layout->sms, &launch->sms, 1);
  put_words(executor, layout->scratch, (const uint32_t[]){launch->shared_base ? 0 : own_shared_bytes(launch)}, 1);
}

static bool put_bytes(gx_executor *executor, unsigned bank, uint64_t offset, const void *bytes, size_t size) {
  gx_data *data = &executor->banks[bank];
  if (offset > data->size || size > data->size - offset) {
    return gx_report(executor->problem, GX_PROBLEM_LISTING,
                     "the launch's arguments and constants don't fit its kernel");
  }
  if (size > 0) memcpy(data->bytes + offset, bytes, size);
  return true;
}

static bool fill_banks(gx_executor *executor) {
  const gx_sass_launch *launch = executor->launch;
  for (int i = 0; i < GX_CONSTANT_BANKS; i++) {
    const gx_data *initial = &executor->program->data[i];
    uint64_t size = initial->size < MAX_BANK_BYTES ? initial->size : MAX_BANK_BYTES;
    gx_data *bank = &executor->banks[i];
    bank->size = i == 0 && launch->parameter_base + launch->parameters.length > size
                     ? launch->parameter_base + launch->parameters.length
                     : size;
    bank->bytes = gx_zeroed(executor->problem, bank->size, 1);
    if (!bank->bytes) return false;
    memcpy(bank->bytes, initial->bytes, size);
  }
  executor->driver_word_known = gx_zeroed(executor->problem, launch->parameter_base / 4 + 1, 1);
  if (!executor->driver_word_known) return false;
  describe_launch(executor);
  bool fits = put_bytes(executor, 0, launch->parameter_base, launch->parameters.start, launch->parameters.length);
  for (const gx_pointer *p = launch->pointers; fits && p < launch->pointers + launch->pointer_count; p++) {
    uint64_t address = gx_buffer_address(p->buffer + 1ULL) + p->byte_offset;
    fits = put_bytes(executor, 0, (uint64_t)launch->parameter_base + p->parameter_offset, &address, sizeof address);
  }
  for (const gx_constant *c = launch->constants; fits && c < launch->constants + launch->constant_count; c++) {
    fits = put_bytes(executor, USER_BANK, c->offset, c->bytes.start, c->bytes.length);
  }
  return fits;
}

static bool reads_driver_word(const gx_program *program, uint32_t offset) {
  for (size_t i = 0; i < program->codes.count; i++) {
    for (const gx_operand *s = program->codes.items[i].sources; s < program->codes.items[i].sources + GX_SOURCES; s++) {
      if (s->kind == GX_OPERAND_CONSTANT && s->bank == 0 && s->value == offset) return true;
    }
  }
  return false;
}

/* A kernel that takes the address of a constant or a parameter finds a copy of its bank after the variables. */
static void expose_bank(gx_executor *executor, unsigned bank, uint32_t pointer_offset, uint32_t start) {
  if (!reads_driver_word(executor->program, pointer_offset)) return;
  gx_recipe *variables = &executor->buffers[0].recipe;
  uint64_t offset = (variables->bytes + 255) / 256 * 256, address = gx_buffer_address(0) + offset + start;
  const gx_data *data = &executor->banks[bank];
  executor->variable_patches[variables->patch_count++] = (gx_patch){offset, data->size, data->bytes};
  variables->bytes = variables->count = offset + data->size;
  put_words(executor, pointer_offset, (const uint32_t[]){(uint32_t)address, (uint32_t)(address >> 32)}, 2);
}

static void list_buffers(gx_executor *executor) {
  const gx_program *program = executor->program;
  const gx_data *initial = &program->data[GX_SECTION_INITIALISED];
  const bank_layout *layout = layout_of(program);
  uint64_t bytes = gx_zeroed_offset(program) + program->data[GX_SECTION_ZEROED].size;
  executor->variable_patches[0] = (gx_patch){0, initial->size, initial->bytes};
  gx_recipe variables = {gx_fill_constant(GX_TYPE_U8, 0), bytes, bytes, executor->variable_patches, initial->size > 0};
  for (size_t i = 0; i <= executor->launch->buffer_count; i++) {
    executor->buffers[i] =
        (gx_buffer_state){i ? executor->launch->buffers[i - 1] : variables, .steering_load = GX_NONE};
  }
  expose_bank(executor, USER_BANK, layout->constants, 0);
  expose_bank(executor, 0, layout->parameters, layout->from_bank_start ? 0 : executor->launch->parameter_base);
}

uint64_t gx_buffer_bytes(const gx_executor *executor, size_t buffer) {
  return executor->buffers[buffer].recipe.bytes;
}

static bool allocate(gx_executor *executor) {
  const gx_sass_launch *launch = executor->launch;
  gx_problem *problem = executor->problem;
  size_t codes = executor->program->codes.count;
  /* Before 9.0 the reserved shared memory comes after the kernel's own. */
  bool uses_reserve =
      !launch->shared_base && reads_driver_word(executor->program, layout_of(executor->program)->scratch);
  executor->shared_bytes = own_shared_bytes(launch) + (uses_reserve ? RESERVED_SHARED : 0);
  executor->warp_count = gx_warps_per_block(launch);
  executor->assumed = gx_zeroed(problem, codes, sizeof *executor->assumed);
  executor->patterns = gx_zeroed(problem, 2 * codes, sizeof(gx_pattern *));
  executor->buffers = gx_zeroed(problem, launch->buffer_count + 1, sizeof *executor->buffers);
  executor->shared = gx_zeroed(problem, executor->shared_bytes, 1);
  executor->shared_doubts = gx_zeroed(problem, executor->shared_bytes, 1);
  executor->warps = gx_zeroed(problem, executor->warp_count, sizeof *executor->warps);
  for (uint32_t w = 0; executor->warps && w < executor->warp_count; w++) {
    executor->warps[w].loops = gx_zeroed(problem, executor->analysis.loops.count, sizeof(gx_loop_state *));
  }
  return problem->kind == GX_PROBLEM_NONE;
}

gx_executor *gx_open_executor(const gx_program *program, const gx_sass_launch *launch, gx_problem *problem) {
  gx_executor *executor = gx_zeroed(problem, 1, sizeof *executor);
  if (!executor) return NULL;
  executor->program = program;
  executor->launch = launch;
  executor->problem = problem;
  if (!gx_find_flow(&executor->analysis, program, problem) || !gx_find_slice(&executor->analysis, false, problem) ||
      !allocate(executor) || !fill_banks(executor)) {
    gx_close_executor(executor);
    return NULL;
  }
  gx_find_counters(&executor->analysis);
  list_buffers(executor);
  return executor;
}

const gx_analysis *gx_analysis_of(const gx_executor *executor) {
  return &executor->analysis;
}

const uint16_t *gx_assumptions(const gx_executor *executor) {
  return executor->assumed;
}

void gx_close_executor(gx_executor *executor) {
  if (!executor) return;
  if (executor->warps) gx_forget_loops(executor);
  for (uint32_t w = 0; executor->warps && w < executor->warp_count; w++) {
    free(executor->warps[w].loops);
    free(executor->warps[w].stack.items);
    free(executor->warps[w].stack_doubts.items);
  }
  for (size_t i = 0; executor->patterns && i < 2 * executor->program->codes.count; i++)
    free(executor->patterns[i]);
  for (int i = 0; i < GX_CONSTANT_BANKS; i++)
    free(executor->banks[i].bytes);
  gx_free_analysis(&executor->analysis);
  free(executor->assumed);
  free(executor->patterns);
  free(executor->driver_word_known);
  free(executor->buffers);
  free(executor->shared);
  free(executor->shared_doubts);
  free(executor->written);
  free(executor->warps);
  free(executor);
}
