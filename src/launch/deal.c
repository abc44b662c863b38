#include "launch/deal.h"

/* A round is dealt in two halves, three in four of which begin with the leading SMs. */
void gx_deal_first_wave(const gx_launch_model *launch, uint32_t *blocks) {
  int sms = launch->machine->sms, leaders = launch->machine->leading_sms, wave = (int)gx_wave(launch);
  for (int half = 0, dealt = 0; dealt < wave; half++) {
    for (int sm = 0; sm < sms; sm++) {
      int at = (sm < leaders ? half - half / 4 : half / 2) * sms + sm;
      if (at < wave && (sm < leaders ? half % 4 != 3 : half % 2 == (2 * sm >= sms + leaders)))
        blocks[at] = (uint32_t)dealt++;
    }
  }
}
