// What every program begins with. The host then adds the kernel's constants, and these:
//
//   PARAMETERS, ARGUMENTS  the operands, and the numbers that may change without a new build
//   OPEN_OPERANDS          moves each operand from the start of its buffer to its first element
//   x_t, x_decode          for an operand x: how an element is stored, and its value
//   x_WIDTH, x_run         how many neighbours one access moves, and a union that holds them
//   value_t, finish        what the kernel computes, and the function that takes WIDTH such values
//                          through the fused formula into the output
//   begin                  the same for a formula whose results the kernel goes on with

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define INLINE static inline __attribute__((always_inline))
#define KERNEL kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
#define ITEM ((uint)get_local_id(0))
#define GROUP ((uint)get_group_id(0))
// GPUs keep arrays in registers only if every index is constant. The loops that fill a tile must
// also be unrolled for PoCL 3.1: see docs/gpu.md.
#define UNROLL _Pragma("unroll")
#define EACH(i, count) UNROLL for (uint i = 0; i < (count); ++i)
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)

// NaN wins. Written so that half of the work goes if b is a constant.
#define MINIMUM(a, b) ((b) != (b) || (b) < (a) ? (b) : (a))
#define MAXIMUM(a, b) ((b) != (b) || (a) < (b) ? (b) : (a))
#define SUM(a, b) ((a) + (b))
#define PRODUCT(a, b) ((a) * (b))

#define READ_RUN(run, x, at) (run).whole = *(global const x##_bits*)(x + (at))

// Sets `count` values from the operand x: from neighbours, or from one element if x_WIDTH is 1.
#define LOAD(values, count, x, at)                                      \
  do {                                                                  \
    x##_run loaded;                                                     \
    READ_RUN(loaded, x, at);                                            \
    EACH(e, count)(values)[e] = x##_decode(loaded.each[e % x##_WIDTH]); \
  } while (0)

// Where an element lies, unless it is padding.
typedef struct {
  uint at;
  bool is_inside;
} Spot;

// These need no cl_khr_fp16.
INLINE float from_f16(ushort bits) { return vload_half(0, (const half*)&bits); }
INLINE ushort to_f16(float x) {
  ushort bits;
  vstore_half_rte(x, 0, (half*)&bits);
  return bits;
}

INLINE float from_bf16(ushort bits) { return as_float((uint)bits << 16); }
INLINE ushort to_bf16(float x) {
  return isnan(x) ? 0x7FC0 : (as_uint(x) + 0x7FFF + (as_uint(x) >> 16 & 1)) >> 16;
}

// A device that cannot round these correctly may be three roundings off, and floor would make a
// whole step of that. The residue tells by how much.
#ifdef MENDS_ROUNDING
INLINE float mended(float rough, float error) {
  return isfinite(error) && error != 0 ? rough + error : rough;
}
INLINE float mended_quotient(float a, float b) {
  const float rough = a / b;
  return mended(rough, fma(-rough, b, a) / b);
}
INLINE float mended_root(float x) {
  const float rough = sqrt(x);
  return mended(rough, fma(-rough, rough, x) / (2 * rough));
}
#define QUOTIENT(a, b) (sizeof(a) == 4 ? mended_quotient(a, b) : (a) / (b))
#define ROOT(x) (sizeof(x) == 4 ? mended_root(x) : sqrt(x))
#else
#define QUOTIENT(a, b) ((a) / (b))
#define ROOT(x) sqrt(x)
#endif

// Without the branches of the built-in one. The form for large x is within 5e-7 everywhere, which
// is enough for a coarse result.
INLINE float quick_erf(float x, bool is_coarse) {
  const float z = MINIMUM(fabs(x) * M_SQRT2_F, 6.0f);
  const float tail =
      -0.0531052159f + z * (0.00788567543f + z * (-7.11012428e-4f + z * 2.65734453e-5f));
  const float large = copysign(1 - exp2(z * (-1.15112768f + z * (-0.459001828f + z * tail))), x);
  const float s = x * x;
  const float rest = -0.0267789133f + s * (0.00501196813f - s * 6.09038329e-4f);
  const float small = x * (1.12837915f + s * (-0.376125233f + s * (0.11282141f + s * rest)));
  return !is_coarse && s < 0.81f ? small : large;
}

INLINE ulong whole_power(ulong base, ulong exponent) {
  ulong result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) result *= (exponent & 1) != 0 ? base : 1;
  return result;
}
