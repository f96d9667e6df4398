/* The little of libc that the kernel's driver needs. Debian's own is ARMv7, which an ARM1176 can't
 * run. `volatile` keeps the compiler from turning a loop into a call to itself. */
#include <stddef.h>

static const unsigned long *auxiliary_vector;

static long system_call(long number, long first, long second, long third)
{
    register long r7 __asm__("r7") = number, r0 __asm__("r0") = first;
    register long r1 __asm__("r1") = second, r2 __asm__("r2") = third;
    __asm__ volatile("svc 0" : "+r"(r0) : "r"(r7), "r"(r1), "r"(r2) : "memory");
    return r0;
}

long read(int file, void *to, size_t bytes) { return system_call(3, file, (long)to, bytes); }

long write(int file, const void *from, size_t bytes)
{
    return system_call(4, file, (long)from, bytes);
}

void _exit(int status)
{
    for (;;)
        system_call(1, status, 0, 0);
}

void *memset(void *to, int value, size_t bytes)
{
    for (volatile char *at = to; bytes--;)
        *at++ = value;
    return to;
}

void *memcpy(void *to, const void *from, size_t bytes)
{
    for (size_t k = 0; k < bytes; k++)
        ((volatile char *)to)[k] = ((const char *)from)[k];
    return to;
}

void *memmove(void *to, const void *from, size_t bytes)
{
    if (to < from)
        return memcpy(to, from, bytes);
    while (bytes--)
        ((volatile char *)to)[bytes] = ((const char *)from)[bytes];
    return to;
}

unsigned long getauxval(unsigned long type)
{
    for (const unsigned long *entry = auxiliary_vector; entry[0]; entry += 2)
        if (entry[0] == type)
            return entry[1];
    return 0;
}

int main(void);

/* The stack holds argc, then argv and the environment, each ended by 0, then the vector. */
void start(const unsigned long *stack)
{
    for (stack += stack[0] + 2; *stack++;)
        continue;
    auxiliary_vector = stack;
    _exit(main());
}

__asm__(".text\n.global _start\n_start: mov r0, sp\nb start");
