/* Runs the kernel where there is no Python: requests on standard input, results on standard output.
 *
 * Both are series of arrays, each led by its size in bytes. kernel_driver.py is the other side.
 */
#include <unistd.h>

#include "barkpad.h"

static _Alignas(BP_ALIGNMENT) char arena[64 << 20];
static size_t used;

static void *allocate(size_t bytes)
{
    void *block = arena + used;
    used += (bytes + BP_ALIGNMENT - 1) / BP_ALIGNMENT * BP_ALIGNMENT;
    if (used > sizeof arena)
        _exit(3);
    return block;
}

static void read_exactly(void *to, size_t bytes)
{
    for (ssize_t count; bytes; bytes -= count, to = (char *)to + count)
        if ((count = read(0, to, bytes)) <= 0)
            _exit(count < 0);
}

static void *read_array(void)
{
    uint32_t bytes;
    read_exactly(&bytes, sizeof bytes);
    void *array = allocate(bytes);
    read_exactly(array, bytes);
    return array;
}

static void write_array(const void *array, uint32_t bytes)
{
    if (write(1, &bytes, sizeof bytes) < 0 || write(1, array, bytes) != (ssize_t)bytes)
        _exit(2);
}

static bp_sequence read_sequence(void)
{
    const int32_t *shape = read_array();
    return (bp_sequence){read_array(), shape[0], shape[1], shape[2]};
}

static void read_bank(int isa, bp_bank *bank)
{
    const int32_t *shape = read_array();
    bank->isa = isa;
    bank->metric = shape[0];
    bank->count = shape[1];
    bank->dims = shape[2];
    bank->groups = shape[3];
    bank->lengths = read_array();
    bank->indices = read_array();
    bank->starts = read_array();
    bank->frames = read_array();
    bank->centre = read_array();
    bank->radius = *(double *)read_array();
}

static void align_pair(int isa)
{
    const bp_options *options = read_array();
    const bp_sequence query = read_sequence(), reference = read_sequence();
    const int32_t m = query.frames, n = reference.frames;
    intptr_t *path = allocate((m + n) * sizeof(intptr_t[2]));
    int32_t *narrow = allocate((m + n) * sizeof(int32_t[2])), length;
    const double distance =
        bp_align_pair(isa, options, &query, &reference, allocate(m * n * sizeof(double)), path,
                      &length, NULL, allocate(bp_align_pair_scratch_bytes(m, n, query.dims)));
    write_array(&distance, sizeof distance);
    for (int32_t k = 0; k < 2 * length; k++)
        narrow[k] = (int32_t)path[2 * (m + n - length) + k];
    write_array(narrow, length * sizeof(int32_t[2]));
}

static void search_bank(int isa)
{
    bp_bank bank;
    read_bank(isa, &bank);
    const bp_options *options = read_array();
    const bp_sequence query = read_sequence();
    const int32_t *nearest_only = read_array();
    double *distances = allocate(bank.count * sizeof(double));
    bp_bank_search(&bank, options, &query, __builtin_inf(), *nearest_only, distances, NULL,
                   allocate(bp_bank_search_scratch_bytes(&bank, query.frames)));
    write_array(distances, bank.count * sizeof(double));
}

static void connect_words(int isa)
{
    bp_bank bank;
    read_bank(isa, &bank);
    const bp_sequence query = read_sequence();
    const float *costs = read_array(); /* of a word, of warping, and of each gap */
    bp_link *links = allocate(query.frames * sizeof(bp_link));
    bp_bank_connect(&bank, &query, costs + 2, costs[0], costs[1], 0, links,
                    allocate(bp_bank_connect_states_bytes(&bank)),
                    allocate(bp_bank_connect_scratch_bytes(&bank, query.frames)));
    write_array(links, query.frames * sizeof(bp_link));
}

static void *allocate_zeros(size_t bytes) { return __builtin_memset(allocate(bytes), 0, bytes); }

static void convolve(int isa)
{
    const int32_t *counts = read_array(), layer_count = counts[0], frame_count = counts[1];
    bp_convolution *layers = allocate(layer_count * sizeof *layers);
    for (bp_convolution *layer = layers; layer < layers + layer_count; layer++) {
        const int32_t *shape = read_array();
        const float *weights = read_array(), *bias = read_array();
        *layer = (bp_convolution){isa,      shape[0], shape[1], shape[2], shape[3],
                                  shape[4], shape[5], shape[6], NULL};
        layer->packed_weights = allocate_zeros(bp_packed_weights_bytes(layer));
        bp_pack_weights(layer, weights, bias);
    }
    const bp_convolution_stack stack = {layer_count, layers};
    const size_t bytes = frame_count * layers[layer_count - 1].outputs * sizeof(float);
    float *out = allocate(bytes);
    bp_apply_convolutions(&stack, allocate_zeros(bp_convolution_history_bytes(&stack)),
                          read_array(), frame_count, out,
                          allocate(bp_apply_convolutions_scratch_bytes(&stack)));
    write_array(out, bytes);
}

static void follow_levels(int isa)
{
    (void)isa;
    bp_level_follower *state = read_array();
    const int32_t frames = *(int32_t *)read_array();
    bp_levels *levels = allocate(frames * sizeof *levels);
    bp_follow_levels(state, read_array(), frames, levels);
    write_array(levels, frames * sizeof *levels);
}

static void match_stream(int isa)
{
    bp_bank bank;
    read_bank(isa, &bank);
    const bp_sequence query = read_sequence();
    bp_stream stream = {.warp_cost = *(float *)read_array()};
    stream.columns = read_array();
    stream.paths = read_array();
    stream.extents = read_array();
    const size_t bytes = query.frames * BP_MATCH_FIELDS * bank.count * sizeof(float);
    float *matches = allocate(bytes);
    bp_stream_feed(&bank, &stream, &query, matches,
                   allocate(bp_stream_scratch_bytes(&bank, query.frames)));
    write_array(matches, bytes);
}

static void describe_isa(int isa)
{
    const int32_t description[] = {isa, bp_get_lane_count(isa)};
    write_array(description, sizeof description);
}

int main(void)
{
    static void (*const requests[])(int) = {
        describe_isa, align_pair, search_bank, connect_words, convolve, follow_levels, match_stream,
    };
    int isa = BP_ISA_COUNT - 1;
    while (!bp_get_lane_count(isa))
        isa--;
    for (;; used = 0)
        requests[*(int32_t *)read_array()](isa);
}
