/* A plugin for qemu-user 7.2 that counts instructions, and simulates a BCM2835's caches and TLB.
 *
 * Whenever the guest calls getppid(), it prints the running totals of `counts` on one line. With
 * the argument caches=off it counts only instructions, which is several times as fast.
 *
 * Caches are LRU and virtually indexed, and a store counts as a load. qemu ignores PLD, so an L2
 * miss counts as prefetched if its basic block has one.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Debian does not ship qemu-plugin.h, so the few functions that are needed are declared here. */
struct block;
struct instruction;
size_t qemu_plugin_tb_n_insns(const struct block *);
uint64_t qemu_plugin_tb_vaddr(const struct block *);
struct instruction *qemu_plugin_tb_get_insn(const struct block *, size_t);
const void *qemu_plugin_insn_data(const struct instruction *);
size_t qemu_plugin_insn_size(const struct instruction *);
void qemu_plugin_register_vcpu_mem_cb(struct instruction *,
                                      void (*)(unsigned, uint32_t, uint64_t, void *), int, int,
                                      void *);
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, struct block *));
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t,
                                              void (*)(uint64_t, unsigned, int64_t, int64_t));
enum { NO_REGISTERS = 0, LOADS_AND_STORES = 3 };

int qemu_plugin_version = 1;

enum { LINE_BITS = 5, PAGE_BITS = 12, MAX_ENTRIES = 4096 };
enum { INSTRUCTIONS, L2_HITS, L2_MISSES, PREFETCHED_MISSES, TLB_MISSES, COUNTER_COUNT };

typedef struct {
    unsigned set_count, way_count;
    uint64_t tags[MAX_ENTRIES]; /* [set_count][way_count], most recently used first */
} cache;

/* 16 KiB for each L1 cache and 128 KiB for L2. The main TLB has 64 entries, behind two micro-TLBs
 * of 10, whose misses cost too little to count. */
static cache l1_code = {128, 4}, l1_data = {128, 4}, l2 = {1024, 4};
static cache code_tlb = {1, 10}, data_tlb = {1, 10}, main_tlb = {32, 2};

typedef struct {
    uint64_t address, size_bytes, instruction_count;
} block_summary;

static unsigned long long counts[COUNTER_COUNT];
static int64_t getppid_number;
static int simulates_caches = 1, has_started; /* Python's own start-up is not worth simulating */

/* Returns whether `tag` was present, and makes it the most recent entry of its set. */
static inline int look_up(cache *level, uint64_t tag)
{
    uint64_t *tags = level->tags + (tag & (level->set_count - 1)) * level->way_count;
    uint64_t evicted = tag;
    for (unsigned way = 0; way < level->way_count; way++) {
        const uint64_t previous = tags[way];
        tags[way] = evicted;
        if (previous == tag)
            return 1;
        evicted = previous;
    }
    return 0;
}

static inline void simulate_access(cache *l1, cache *micro_tlb, uint64_t address, int is_prefetched)
{
    if (!has_started)
        return;
    if (!look_up(micro_tlb, address >> PAGE_BITS) && !look_up(&main_tlb, address >> PAGE_BITS))
        counts[TLB_MISSES]++;
    if (look_up(l1, address >> LINE_BITS))
        return;
    const int is_l2_hit = look_up(&l2, address >> LINE_BITS);
    counts[is_l2_hit ? L2_HITS : is_prefetched ? PREFETCHED_MISSES : L2_MISSES]++;
}

static void on_memory_access(unsigned cpu, uint32_t info, uint64_t address, void *is_prefetched)
{
    simulate_access(&l1_data, &data_tlb, address, is_prefetched != NULL);
}

static void on_execute(unsigned cpu, void *data)
{
    const block_summary *block = data;
    counts[INSTRUCTIONS] += block->instruction_count;
    if (!simulates_caches)
        return;
    const uint64_t last_line = (block->address + block->size_bytes - 1) >> LINE_BITS;
    for (uint64_t line = block->address >> LINE_BITS; line <= last_line; line++)
        simulate_access(&l1_code, &code_tlb, line << LINE_BITS, 0);
}

/* PLD with an immediate offset, in its ARM and Thumb-2 encodings. */
static int is_prefetch(const struct instruction *instruction)
{
    uint32_t word = 0;
    if (qemu_plugin_insn_size(instruction) == sizeof word)
        memcpy(&word, qemu_plugin_insn_data(instruction), sizeof word);
    return (word & 0xff70f000) == 0xf550f000 || (word & 0xf000ff70) == 0xf000f810;
}

static void on_translate(uint64_t id, struct block *block)
{
    block_summary *summary = malloc(sizeof *summary); /* qemu gives no callback to free it in */
    if (!summary)
        abort();
    *summary = (block_summary){qemu_plugin_tb_vaddr(block), 0, qemu_plugin_tb_n_insns(block)};
    uintptr_t has_prefetch = 0;
    for (size_t index = 0; index < summary->instruction_count; index++) {
        summary->size_bytes += qemu_plugin_insn_size(qemu_plugin_tb_get_insn(block, index));
        has_prefetch |= is_prefetch(qemu_plugin_tb_get_insn(block, index));
    }
    for (size_t index = 0; simulates_caches && index < summary->instruction_count; index++)
        qemu_plugin_register_vcpu_mem_cb(qemu_plugin_tb_get_insn(block, index), on_memory_access,
                                         NO_REGISTERS, LOADS_AND_STORES, (void *)has_prefetch);
    qemu_plugin_register_vcpu_tb_exec_cb(block, on_execute, NO_REGISTERS, summary);
}

static void on_syscall(uint64_t id, unsigned cpu, int64_t number, int64_t result)
{
    if (number != getppid_number)
        return;
    has_started = 1;
    for (int index = 0; index < COUNTER_COUNT; index++)
        dprintf(1, "%llu%c", counts[index], index + 1 < COUNTER_COUNT ? ' ' : '\n');
}

/* `info` starts with the name of the guest's architecture. */
int qemu_plugin_install(uint64_t id, const char *const *info, int argc, char **argv)
{
    getppid_number = strcmp(info[0], "aarch64") == 0 ? 173 : 64;
    simulates_caches = !(argc && strcmp(argv[0], "caches=off") == 0);
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
    qemu_plugin_register_vcpu_syscall_ret_cb(id, on_syscall);
    return 0;
}
