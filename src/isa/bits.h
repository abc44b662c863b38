/* Compilers that run out of predicates keep them in the bits of a register, where one that steers the kernel can lie
   beside one that can't be computed. So instructions that only move bits are followed bit by bit. */
#ifndef GX_ISA_BITS_H
#define GX_ISA_BITS_H

#include "isa/code.h"

/* Fills in `code->bits`. */
void gx_find_bit_flow(gx_code *code);
/* The bits of a bitwise instruction's result that a register or predicate which it reads can change. R2P's predicates
   count as the bits that they come from. */
uint32_t gx_bits_from(const gx_code *code, unsigned slot);

#endif
