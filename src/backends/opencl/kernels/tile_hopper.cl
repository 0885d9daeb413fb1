// The tile product on the tensor cores of compute capability 9.0. Four teams join in an
// instruction, which multiplies 64 rows by all of the tile's columns. It reads local memory by
// itself, and the order of place_of is the one that it expects.

#define INSTRUCTION(text) __asm__ volatile(text ::: "memory")
#define BLOCKS_DOWN (TEAM_ROWS / 16)

// An instruction's sums are operands 0 to 31, or 0 to 63.
#define NAMES_32                                           \
  "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15," \
  "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define NAMES_64                                                          \
  NAMES_32                                                                \
      ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47," \
      "%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define SUMS_4(j) "+f"(upper[j]), "+f"(upper[j + 1]), "+f"(lower[j]), "+f"(lower[j + 1])
#define SUMS_16(j) SUMS_4(j), SUMS_4(j + 2), SUMS_4(j + 4), SUMS_4(j + 6)
#define SUMS_32(j) SUMS_16(j), SUMS_16(j + 8)

// Names lines in groups of eight, which are `pitch` groups apart. Adding 1 moves on by a chunk.
INLINE ulong descriptor_of(local const uint4* first, uint pitch) {
  const ulong order = CHUNKS == 8 ? 1 : CHUNKS == 4 ? 2 : 3;
  return order << 62 | (ulong)(pitch * 8 * CHUNKS) << 32 | 1 << 16 |
         (uint)(size_t)first / 16 % 0x4000;
}

// The compiler must not touch the sums while they are on their way.
INLINE void await_products(float* sums, uint count) {
  INSTRUCTION("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;");
  EACH(i, count) __asm__ volatile("" : "+f"(sums[i])::"memory");
}

// Each item splits the chunks that it has fetched. The low parts make a second tile.
INLINE void hand_over(local uint4* right) {
  INSTRUCTION(".target sm_90a");  // OpenCL has no option for it
#if SPLIT_TERMS != 0
  EACH(pass, TILE_COLUMNS / LINES_PER_PASS) {
    local uint4* chunk = right + place_of(line_of_column(loaded_line(pass)), ITEM % CHUNKS);
    const uint4 b = *chunk;
    *chunk = high_part(b);
    chunk[TILE_COLUMNS * CHUNKS] = SPLIT_TERMS == 2 ? bf16_pairs(b, low_part(b)) : low_part(b);
  }
#endif
  INSTRUCTION("fence.proxy.async.shared::cta;");
}

#if SPLIT_TERMS == 0

INLINE void add_product(ulong a, ulong b, float* upper, float* lower) {
#if TILE_COLUMNS == 64
  __asm__ volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {" NAMES_32
                   "}, %32, %33, 1, 1, 1, 0, 0;"
                   : SUMS_32(0)
                   : "l"(a), "l"(b));
#else
  __asm__ volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {" NAMES_64
                   "}, %64, %65, 1, 1, 1, 0, 0;"
                   : SUMS_32(0), SUMS_32(16)
                   : "l"(a), "l"(b));
#endif
}

// The instructions take the groups of lines in turns, so that each team gets its own rows.
INLINE void multiply(local const uint4* left, local const uint4* right, Sums sums) {
  const ulong a = descriptor_of(left + own_team() / 4 * 4 * TEAM_ROWS * CHUNKS, BLOCKS_DOWN);
  const ulong b = descriptor_of(right, 1);
  INSTRUCTION("wgmma.fence.sync.aligned;");
  EACH(r, ROUNDS) EACH(i, BLOCKS_DOWN) {
    add_product(a + i * 8 * CHUNKS + 2 * r, b + 2 * r, sums[i], sums[BLOCKS_DOWN + i]);
  }
  await_products(sums[0], ITEM_ROWS * ITEM_COLUMNS);
}

#else

// The left factor comes from registers. Unless it `adds`, the product replaces the sums.
#define DEFINE_WGMMA(name, form, tail)                                                    \
  INLINE void name(uint4 a, ulong b, float* upper, float* lower, bool adds) {             \
    __asm__ volatile(                                                                     \
        "{ .reg .pred adds; setp.ne.b32 adds, %37, 0; wgmma.mma_async.sync.aligned." form \
        " {" NAMES_32 "}, {%32,%33,%34,%35}, %36, adds, 1, 1" tail "; }"                  \
        : SUMS_32(0)                                                                      \
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b), "r"((uint)adds));               \
  }
DEFINE_WGMMA(wgmma_bf16, "m64n64k16.f32.bf16.bf16", ", 0")
DEFINE_WGMMA(wgmma_tf32, "m64n64k8.f32.tf32.tf32", "")

// The terms are those of tile_nvidia.cl. The small ones come first, while the sums are small too.
INLINE void multiply(local const uint4* left, local const uint4* right, Sums sums) {
  const ulong b = descriptor_of(right, 1);
  const ulong b_low = b + TILE_COLUMNS * CHUNKS;
  EACH(i, BLOCKS_DOWN) {
    uint4 high[ROUNDS];
    uint4 low[ROUNDS];
    EACH(r, ROUNDS) {
      const uint place = place_of(team_row() + own_lane() % 16, 2 * r + own_lane() / 16);
      const uint4 a = load_fragments(left + place + i * 16 * CHUNKS);
      high[r] = high_part(a);
      low[r] = SPLIT_TERMS == 2 ? bf16_pairs(low_part(a), a) : low_part(a);
    }
    float block[2][ITEM_COLUMNS];
    INSTRUCTION("wgmma.fence.sync.aligned;");
    EACH(r, ROUNDS) {
#if SPLIT_TERMS == 2
      wgmma_bf16(low[r], b_low + 2 * r, block[0], block[1], r > 0);
#else
      wgmma_tf32(low[r], b + 2 * r, block[0], block[1], r > 0);
      wgmma_tf32(high[r], b_low + 2 * r, block[0], block[1], true);
#endif
    }
    EACH(r, ROUNDS) wgmma_tf32(high[r], b + 2 * r, block[0], block[1], true);
    await_products(block[0], 2 * ITEM_COLUMNS);
    EACH(h, 2) EACH(j, ITEM_COLUMNS) sums[2 * i + h][j] += block[h][j];
  }
}

#endif
