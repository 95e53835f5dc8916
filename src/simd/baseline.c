/* What every processor has: SSE2 on x86-64, NEON on Arm. */
#include "simd.h"

#define INSTANCE simd_baseline
#define INSTANCE_NAME "baseline"
#define TARGET
#define VECTOR_BYTES 16
#define PANEL_VECTORS 2
#include "instance.h"
