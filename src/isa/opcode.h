/* What a mnemonic and its modifiers say about an instruction. */
#ifndef GX_ISA_OPCODE_H
#define GX_ISA_OPCODE_H

#include "isa/code.h"

/* Which of the leading operands are written. */
typedef enum {
  GX_RESULTS_NONE,
  GX_RESULTS_FLAGS, /* up to two predicates */
  GX_RESULTS_VALUE, /* a register, with predicates before or after it */
} gx_results;

typedef struct {
  gx_text name; /* without modifiers, or the U of the uniform datapath */
  gx_results results;
  gx_action action;             /* the opcode's own, even where a modifier is unknown */
  uint8_t types[3], type_count; /* as the modifiers list them */
  unsigned size_bits;           /* .32, .64 or .128; else 0 */
  unsigned matrices;            /* .2 or .4; else 1 */
  unsigned input_bits;          /* of a matrix product's operands, where no gx_element_type says it */
} gx_mnemonic;

/* Sets the action, class and modifiers of `code`. With a modifier that it doesn't know, a computation becomes opaque
   rather than wrong. */
gx_mnemonic gx_read_mnemonic(gx_text text, gx_code *code);

#endif
