/* Tells a listener what every warp does in every cycle. */
#include "model/sm/state.h"

static gx_event event_of(const gx_sm *sm, const gx_warp *warp, gx_state state) {
  return (gx_event){.warp = warp->number,
                    .block = warp->block->index,
                    .id = warp->id,
                    .scheduler = warp->scheduler,
                    .from = sm->now,
                    .to = sm->now + 1,
                    .state = state,
                    .instruction = warp->next != warp->end ? warp->next : NULL,
                    .pipe = GX_PIPE_NONE};
}

void gx_report_issue(const gx_sm *sm, const gx_warp *warp, gx_pipe pipe, int unit, int unit_cycles) {
  gx_event event = event_of(sm, warp, GX_SELECTED);
  event.pipe = pipe;
  event.unit = pipe != GX_PIPE_NONE && !sm->machine.pipes[pipe].shared ? warp->scheduler : unit;
  event.unit_cycles = unit_cycles;
  sm->input->listener(sm->input->context, &event);
}

static gx_state waiting_state(const gx_sm *sm, const gx_warp *warp) {
  const gx_scheduler *scheduler = &sm->schedulers[warp->scheduler];
  if (sm->now < warp->stalled_until) return warp->stall_state;
  if (sm->now < warp->blocked_until) return warp->block_state;
  const gx_class *class = warp->class;
  if (sm->now >= scheduler->held_until) return class->throttle;
  if (!(class->ready & warp->bit)) return GX_DISPATCH_STALL;
  if (sm->now < class->seen_gate) return class->throttle;
  return scheduler->last_issue == sm->now ? GX_NOT_SELECTED : GX_DISPATCH_STALL;
}

void gx_report_waiting(const gx_sm *sm) {
  for (int i = 0; i < sm->warp_slots; i++) {
    const gx_warp *warp = &sm->warps[i];
    if (!warp->live || warp->accounted > sm->now) continue;
    gx_event event = event_of(sm, warp, waiting_state(sm, warp));
    sm->input->listener(sm->input->context, &event);
  }
}

static void report_span(const gx_sm *sm, const gx_warp *warp, gx_state state, int64_t from, int64_t to) {
  gx_event event = event_of(sm, warp, state);
  event.from = gx_later(from, sm->now);
  event.to = gx_earlier(to, sm->input->listen_cycles);
  if (event.from < event.to) sm->input->listener(sm->input->context, &event);
}

/* A warp's place is given up as soon as its end is known, which may be a few cycles ahead. */
void gx_report_exit(const gx_sm *sm, const gx_warp *warp) {
  report_span(sm, warp, warp->stall_state, warp->accounted, warp->stalled_until);
  report_span(sm, warp, warp->block_state, warp->stalled_until, warp->blocked_until);
}
