// What the tile products on NVIDIA's tensor cores share. A team is a warp.

// Below 128 bytes, copies run at half their speed. Joint products take the order of a line's chunks
// from its address, which needs more.
#define TILE_ALIGNMENT 1024

INLINE void fetch(local uint4* to, global const void* from, bool is_inside) {
  __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"((uint)(size_t)to),
                   "l"((ulong)from), "r"(is_inside ? 16 : 0)
                   : "memory");
}
INLINE void end_fetches(void) { __asm__ volatile("cp.async.commit_group;" ::: "memory"); }
// All but those of the latest STAGES - 2 rounds.
INLINE void await_fetches(void) {
  __asm__ volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
}

// Each lane names a chunk, and gets a word from each of four blocks of eight chunks.
INLINE uint4 load_fragments(local const uint4* chunk) {
  uint x, y, z, w;
  __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                   : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                   : "r"((uint)(size_t)chunk)
                   : "memory");
  return (uint4)(x, y, z, w);
}

// An f32 is split into its nearest TF32 number, of 11 bits, and the exact rest.
INLINE uint4 high_part(uint4 x) { return (x + 0x1000) & 0xFFFFE000; }
INLINE uint4 low_part(uint4 x) { return as_uint4(as_float4(x) - as_float4(high_part(x))); }

INLINE uint bf16_pair(uint first, uint second) {
  uint pair;
  __asm__("cvt.rn.bf16x2.f32 %0, %1, %2;"
          : "=r"(pair)
          : "f"(as_float(second)), "f"(as_float(first)));
  return pair;
}
INLINE uint4 bf16_pairs(uint4 a, uint4 b) {
  return (uint4)(bf16_pair(a.x, b.x), bf16_pair(a.y, b.y), bf16_pair(a.z, b.z),
                 bf16_pair(a.w, b.w));
}

// One instruction takes two chunks of the depth.
#define ROUNDS (CHUNKS / 2 / SLICES)
