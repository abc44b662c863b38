#ifndef GX_CUDA_HELPERS_PTX_H
#define GX_CUDA_HELPERS_PTX_H

// clang-format off
#define FOR_EACH_ITEM \
  "  .reg .b64 %address, %items, %index, %stride, %t;\n" \
  "  .reg .b32 %threads, %r;\n" \
  "  .reg .pred %p;\n" \
  "  ld.param.u64 %address, [address];  ld.param.u64 %items, [items];\n" \
  "  mov.u32 %threads, %ntid.x;\n" \
  "  mov.u32 %r, %nctaid.x;  mul.wide.u32 %stride, %r, %threads;\n" \
  "  mov.u32 %r, %ctaid.x;   mul.wide.u32 %index, %r, %threads;\n" \
  "  mov.u32 %r, %tid.x;     cvt.u64.u32 %t, %r;  add.u64 %index, %index, %t;\n" \
  "ITEM:\n" \
  "  setp.ge.u64 %p, %index, %items;  @%p bra DONE;\n"
#define NEXT_ITEM \
  "  add.u64 %index, %index, %stride;  bra ITEM;\n" \
  "DONE:\n"
#define SCRAMBLE_X_WITH_INDEX \
  "  mad.lo.u64 %x, %index, 0x9e3779b97f4a7c15U, %x;\n" \
  "  shr.u64 %t, %x, 30;  xor.b64 %x, %x, %t;  mul.lo.u64 %x, %x, 0xbf58476d1ce4e5b9U;\n" \
  "  shr.u64 %t, %x, 27;  xor.b64 %x, %x, %t;  mul.lo.u64 %x, %x, 0x94d049bb133111ebU;\n" \
  "  shr.u64 %t, %x, 31;  xor.b64 %x, %x, %t;\n"
/* The timer ticks coarsely, so it and the SM's cycle count are read together just after a tick. */
#define READ_CLOCKS_AT_TICK \
  "  mov.u64 %before, %globaltimer;\n" \
  "TICK:\n" \
  "  mov.u64 %now, %globaltimer;  mov.u64 %cycles, %clock64;\n" \
  "  setp.eq.u64 %p, %now, %before;  @%p bra TICK;\n"

static const char gx_helpers_ptx[] =
    ".version 6.0\n"
    ".target sm_50\n"
    ".address_size 64\n"
    /* gx_fill_element of model/recipe.c. Types 0 to 3 are f16, bf16, f32 and f64. */
    ".visible .entry gx_fill(.param .u64 address, .param .u64 items, .param .u32 bytes, .param .align 8 .b8 rule[64]) {\n"
    "  .reg .b32 %size, %type, %random, %word, %odd;\n"
    "  .reg .b64 %key, %base, %choices, %bits, %x;\n"
    "  .reg .f64 %origin, %width, %least, %most, %value;\n"
    "  .reg .f32 %single;\n"
    "  .reg .b16 %half;\n"
    "  ld.param.u32 %size, [bytes];\n"
    "  ld.param.u32 %type, [rule];       ld.param.u32 %random, [rule+4];\n"
    "  ld.param.u64 %key, [rule+8];      ld.param.u64 %base, [rule+16];   ld.param.u64 %choices, [rule+24];\n"
    "  ld.param.f64 %origin, [rule+32];  ld.param.f64 %width, [rule+40];\n"
    "  ld.param.f64 %least, [rule+48];   ld.param.f64 %most, [rule+56];\n"
    FOR_EACH_ITEM
    "  mov.b64 %bits, %base;\n"
    "  setp.eq.u32 %p, %random, 0;  @%p bra STORE;\n"
    "  mov.b64 %x, %key;\n"
    SCRAMBLE_X_WITH_INDEX
    "  mul.hi.u64 %t, %x, %choices;\n"
    "  setp.eq.u64 %p, %choices, 0;  selp.b64 %t, %x, %t, %p;\n"
    "  add.u64 %bits, %base, %t;\n"
    "  setp.gt.u32 %p, %type, 3;  @%p bra STORE;\n"
    "  shr.u64 %x, %x, 11;  cvt.rn.f64.s64 %value, %x;\n"
    "  mul.rn.f64 %value, %value, 0d3CA0000000000000;\n"
    "  fma.rn.f64 %value, %value, %width, %origin;\n"
    "  setp.lt.f64 %p, %value, %least;  selp.f64 %value, %least, %value, %p;\n"
    "  setp.gt.f64 %p, %value, %most;   selp.f64 %value, %most, %value, %p;\n"
    "  mov.b64 %bits, %value;\n"
    "  setp.eq.u32 %p, %type, 3;  @%p bra STORE;\n"
    "  setp.eq.u32 %p, %type, 0;  @%p bra HALF;\n"
    "  cvt.rn.f32.f64 %single, %value;  mov.b32 %word, %single;  cvt.u64.u32 %bits, %word;\n"
    "  setp.eq.u32 %p, %type, 2;  @%p bra STORE;\n"
    "  bfe.u32 %odd, %word, 16, 1;  add.u32 %word, %word, 0x7fff;  add.u32 %word, %word, %odd;\n"
    "  shr.u32 %word, %word, 16;  cvt.u64.u32 %bits, %word;\n"
    "  bra STORE;\n"
    "HALF:\n"
    "  cvt.rn.f16.f64 %half, %value;  cvt.u64.u16 %bits, %half;\n"
    "STORE:\n"
    "  cvt.u64.u32 %t, %size;  mad.lo.u64 %t, %index, %t, %address;\n"
    "  setp.eq.u32 %p, %size, 1;  @%p st.global.u8 [%t], %bits;\n"
    "  setp.eq.u32 %p, %size, 2;  @%p st.global.u16 [%t], %bits;\n"
    "  setp.eq.u32 %p, %size, 4;  @%p st.global.u32 [%t], %bits;\n"
    "  setp.eq.u32 %p, %size, 8;  @%p st.global.u64 [%t], %bits;\n"
    NEXT_ITEM
    "}\n"

    ".visible .entry gx_checksum(.param .u64 address, .param .u64 items, .param .u64 total) {\n"
    "  .reg .b64 %sum, %x;\n"
    "  mov.b64 %sum, 0;\n"
    FOR_EACH_ITEM
    "  mad.lo.u64 %t, %index, 8, %address;  ld.global.u64 %x, [%t];\n"
    SCRAMBLE_X_WITH_INDEX
    "  add.u64 %sum, %sum, %x;\n"
    NEXT_ITEM
    "  ld.param.u64 %t, [total];  red.global.add.u64 [%t], %sum;\n"
    "}\n"

    /* Only reads, so the lines that it leaves in L2 are clean. The memory is zero: the store never happens, and is
     * there to keep the loads. */
    ".visible .entry gx_evict(.param .u64 address, .param .u64 items) {\n"
    "  .reg .b64 %seen, %low, %high;\n"
    "  mov.b64 %seen, 0;\n"
    FOR_EACH_ITEM
    "  mad.lo.u64 %t, %index, 16, %address;  ld.global.cg.v2.u64 {%low, %high}, [%t];\n"
    "  or.b64 %seen, %seen, %low;  or.b64 %seen, %seen, %high;\n"
    NEXT_ITEM
    "  setp.ne.u64 %p, %seen, 0;  @%p st.global.u64 [%address], %seen;\n"
    "}\n"

    /* Holds the stream until the host opens gate `number`, or for `patience` nanoseconds. On opening it leaves a stamp:
     * its SM plus 1, that SM's cycle count and the time. */
    ".visible .entry gx_gate(.param .u64 mailbox, .param .u64 number, .param .u64 patience, .param .u64 stamp) {\n"
    "  .reg .b64 %mailbox, %number, %patience, %stamp, %opened, %before, %now, %cycles;\n"
    "  .reg .b32 %sm;\n"
    "  .reg .pred %p;\n"
    "  ld.param.u64 %mailbox, [mailbox];  ld.param.u64 %number, [number];  ld.param.u64 %patience, [patience];\n"
    "  ld.param.u64 %stamp, [stamp];  mov.u64 %before, %globaltimer;\n"
    "WAIT:\n"
    "  ld.volatile.global.u64 %opened, [%mailbox];\n"
    "  setp.eq.u64 %p, %opened, %number;  @%p bra OPEN;\n"
    "  mov.u64 %now, %globaltimer;  sub.u64 %now, %now, %before;\n"
    "  setp.lt.u64 %p, %now, %patience;  @%p bra WAIT;\n"
    "  st.volatile.global.u64 [%mailbox+8], %number;\n"
    "OPEN:\n"
    READ_CLOCKS_AT_TICK
    "  mov.u32 %sm, %smid;  add.u32 %sm, %sm, 1;\n"
    "  st.global.u32 [%stamp], %sm;  st.global.u64 [%stamp+8], %cycles;  st.global.u64 [%stamp+16], %now;\n"
    "}\n"

    /* Runs on every SM. One thread on the stamp's SM takes it, and reports the cycles and the time since. */
    ".visible .entry gx_lap(.param .u64 mailbox, .param .u64 stamp) {\n"
    "  .reg .b64 %mailbox, %stamp, %before, %now, %cycles;\n"
    "  .reg .b32 %sm, %found;\n"
    "  .reg .pred %p;\n"
    READ_CLOCKS_AT_TICK
    "  mov.u32 %found, %tid.x;  setp.ne.u32 %p, %found, 0;  @%p ret;\n"
    "  ld.param.u64 %mailbox, [mailbox];  ld.param.u64 %stamp, [stamp];\n"
    "  mov.u32 %sm, %smid;  add.u32 %sm, %sm, 1;\n"
    "  atom.global.cas.b32 %found, [%stamp], %sm, 0;  setp.ne.u32 %p, %found, %sm;  @%p ret;\n"
    "  ld.global.u64 %before, [%stamp+8];   sub.u64 %cycles, %cycles, %before;\n"
    "  ld.global.u64 %before, [%stamp+16];  sub.u64 %now, %now, %before;\n"
    "  st.volatile.global.u64 [%mailbox+32], %cycles;  st.volatile.global.u64 [%mailbox+40], %now;\n"
    "}\n"

    /* Counts SM cycles over `span` nanoseconds, from one tick to another. */
    ".visible .entry gx_clock(.param .u64 mailbox, .param .u64 span) {\n"
    "  .reg .b64 %mailbox, %wanted, %start, %elapsed, %first, %cycles;\n"
    "  .reg .pred %p, %begun;\n"
    "  mov.u64 %start, %globaltimer;  mov.u64 %first, 0;  mov.u64 %wanted, 1;\n"
    "SPIN:\n"
    "  mov.u64 %elapsed, %globaltimer;  mov.u64 %cycles, %clock64;  sub.u64 %elapsed, %elapsed, %start;\n"
    "  setp.lt.u64 %p, %elapsed, %wanted;  @%p bra SPIN;\n"
    "  setp.ne.u64 %begun, %wanted, 1;  @%begun bra REPORT;\n"
    "  add.u64 %start, %start, %elapsed;  mov.u64 %first, %cycles;  ld.param.u64 %wanted, [span];\n"
    "  bra SPIN;\n"
    "REPORT:\n"
    "  ld.param.u64 %mailbox, [mailbox];  sub.u64 %cycles, %cycles, %first;\n"
    "  st.volatile.global.u64 [%mailbox+16], %cycles;  st.volatile.global.u64 [%mailbox+24], %elapsed;\n"
    "}\n";
// clang-format on

#endif
