// The tile product on NVIDIA's tensor cores, from compute capability 8.0. One instruction
// multiplies 16 rows by 8 columns.

#define DEFINE_MMA(name, shape, type)                                                        \
  INLINE float4 name(uint4 a, uint2 b, float4 c) {                                           \
    float x, y, z, w;                                                                        \
    __asm__ volatile("mma.sync.aligned." shape ".row.col.f32." type "." type                 \
                     ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%10,%11,%12,%13};"        \
                     : "=f"(x), "=f"(y), "=f"(z), "=f"(w)                                    \
                     : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y), "f"(c.x), \
                       "f"(c.y), "f"(c.z), "f"(c.w));                                        \
    return (float4)(x, y, z, w);                                                             \
  }
DEFINE_MMA(mma_f16, "m16n8k16", "f16")
DEFINE_MMA(mma_bf16, "m16n8k16", "bf16")
DEFINE_MMA(mma_tf32, "m16n8k8", "tf32")

// Adds a times the first or second eight columns of b. The product of the low parts is too small to
// count. With two terms, both mixed products are one of bf16 pairs.
INLINE float4 add_product(uint4 a, uint4 b, bool is_second, float4 sums) {
#define HALF_OF(x) (is_second ? (x).hi : (x).lo)
#if SPLIT_TERMS == 0
  return mma_f16(a, HALF_OF(b), sums);
#elif SPLIT_TERMS == 2
  sums = mma_bf16(bf16_pairs(low_part(a), a), HALF_OF(bf16_pairs(b, low_part(b))), sums);
#else
  sums = mma_tf32(low_part(a), HALF_OF(high_part(b)), sums);
  sums = mma_tf32(high_part(a), HALF_OF(low_part(b)), sums);
#endif
  return mma_tf32(high_part(a), HALF_OF(high_part(b)), sums);
}

INLINE void hand_over(local uint4* right) {}

// Tensor cores round towards zero. So for f32 they sum only a few rounds, and adders do the rest.
#define JOINED (SPLIT_TERMS == 2 ? LESSER(ROUNDS, 2) : 1)

INLINE void multiply(local const uint4* left, local const uint4* right, Sums sums) {
  const uint row = team_row() + own_lane() % 16;
  const uint column = team_column() + own_lane() % 8 + own_lane() / 16 * 8;
  EACH(part, ROUNDS / JOINED) {
    uint4 a[JOINED][TEAM_ROWS / 16];
    uint4 b[JOINED][TEAM_COLUMNS / 16];
    EACH(r, JOINED) {
      const uint chunk = 2 * ((part * JOINED + r) * SLICES + own_slice());
      local const uint4* rows = left + place_of(row, chunk + own_lane() / 16);
      local const uint4* columns = right + place_of(column, chunk + own_lane() / 8 % 2);
      EACH(i, TEAM_ROWS / 16) a[r][i] = load_fragments(rows + i * 16 * CHUNKS);
      EACH(j, TEAM_COLUMNS / 16) b[r][j] = load_fragments(columns + j * 16 * CHUNKS);
    }
    EACH(j, TEAM_COLUMNS / 8) EACH(i, TEAM_ROWS / 16) {
      float* upper = &sums[2 * i][2 * j];
      float* lower = &sums[2 * i + 1][2 * j];
      const float4 before = (float4)(upper[0], upper[1], lower[0], lower[1]);
      float4 block = SPLIT_TERMS == 0 ? before : (float4)0;
      EACH(r, JOINED) block = add_product(a[r][i], b[r][j / 2], j % 2, block);
      if (SPLIT_TERMS != 0) block += before;
      upper[0] = block.x;
      upper[1] = block.y;
      lower[0] = block.z;
      lower[1] = block.w;
    }
  }
}
