/* Finds the loops that this CPU can run. SD cards move between boards, so detect it at run time. */
#include "internal.h"

#if defined(__arm__)
#include <sys/auxv.h>
#endif

const loops *bp_get_loops(int isa)
{
    switch (isa) {
    case BP_SCALAR:
        return &bp_scalar_loops;
#if defined(__x86_64__)
    case BP_SSE2:
        return &bp_sse2_loops;
    case BP_AVX2:
        return &bp_avx2_loops;
    case BP_AVX512:
        return &bp_avx512_loops;
#elif defined(__aarch64__) || defined(__arm__)
    case BP_NEON:
        return &bp_neon_loops;
#endif
    default:
        return NULL;
    }
}

static int is_isa_supported(int isa)
{
#if defined(__x86_64__)
    if (isa == BP_AVX2)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (isa == BP_AVX512)
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw");
#elif defined(__arm__)
    /* Every Pi with NEON also has VFPv4's fused multiply-add. */
    const unsigned long needed = HWCAP_ARM_NEON | HWCAP_ARM_VFPv4;
    if (isa == BP_NEON)
        return (getauxval(AT_HWCAP) & needed) == needed;
#endif
    return bp_get_loops(isa) != NULL;
}

int bp_get_lane_count(int isa) { return is_isa_supported(isa) ? bp_get_loops(isa)->lanes : 0; }
