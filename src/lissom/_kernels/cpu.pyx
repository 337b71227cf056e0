"""Which builds of the kernels this processor can run."""

cdef extern from *:
    """
    #if (defined(__GNUC__) || defined(__clang__)) && defined(__x86_64__)
    #include <cpuid.h>

    enum Register { EBX = 1, ECX = 2 };

    static bool has_bits(unsigned leaf, Register name, unsigned mask) {
        unsigned r[4];
        return __get_cpuid_count(leaf, 0, r, r + 1, r + 2, r + 3) && (r[name] & mask) == mask;
    }

    // Whether the operating system saves these registers. __builtin_cpu_supports would need a
    // runtime library that clang-cl does not link.
    static bool saves_registers(unsigned mask) {
        unsigned eax, edx;
        __asm__ volatile("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
        return (eax & mask) == mask;
    }

    // The levels of the x86-64 psABI.
    static int count_instruction_sets() {
        bool v2 = has_bits(1, ECX, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT |
                                   bit_CMPXCHG16B) && has_bits(0x80000001, ECX, bit_LAHF_LM);
        bool v3 = v2 && has_bits(1, ECX, bit_AVX | bit_FMA | bit_F16C | bit_MOVBE | bit_OSXSAVE) &&
                  has_bits(7, EBX, bit_AVX2 | bit_BMI | bit_BMI2) &&
                  has_bits(0x80000001, ECX, bit_LZCNT) && saves_registers(0x6);
        bool v4 = v3 && has_bits(7, EBX, bit_AVX512F | bit_AVX512BW | bit_AVX512CD |
                                         bit_AVX512DQ | bit_AVX512VL) && saves_registers(0xe6);
        return 1 + v3 + v4;
    }
    #else
    static int count_instruction_sets() { return 1; }
    #endif
    """
    int count_instruction_sets()


def get_instruction_sets():
    return ("baseline", "avx2", "avx512")[:count_instruction_sets()]
