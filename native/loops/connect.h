/* One-pass connected-word DTW: the cheapest segmentation of a query into references and gaps.
 *
 * Each query frame contributes one cost, so totals that end at the same frame are comparable.
 * Each reference frame's state stores where its best path entered the word.
 */

typedef struct {
    vec total, start;
} word_state;

INLINE word_state select_cheaper(word_state best, vec total, vec start)
{
    return (word_state){v_min(total, best.total), v_if_less(total, best.total, start, best.start)};
}

/* Advances one group by a query frame, and returns each lane's best word-exit state. */
INLINE word_state advance_group(word_state *states, const vec *costs, int32_t min_length,
                                int32_t max_length, vec lengths, word_state entry, vec warp_cost)
{
    const vec infinity = v_all(INFINITY);
    word_state exit_state = {infinity, v_all(0)};
    /* From the last frame down, so that the predecessors are still the old ones. */
    for (int32_t column = max_length - 1; column >= 0; column--) {
        word_state best = {v_add(states[column].total, warp_cost), states[column].start};
        if (column >= 1)
            best = select_cheaper(best, states[column - 1].total, states[column - 1].start);
        if (column >= 2)
            best = select_cheaper(best, v_add(states[column - 2].total, warp_cost),
                                  states[column - 2].start);
        else
            best = select_cheaper(best, entry.total, entry.start);
        best.total = v_add(best.total, costs[column]);
        states[column] = best;
        if (column >= min_length - 2) {
            const vec inside = v_if_less(v_all(column), lengths, best.total, infinity);
            const vec at_end = v_if_less(v_all(column + 2), lengths, infinity, inside);
            exit_state = select_cheaper(exit_state, at_end, best.start);
        }
    }
    return exit_state;
}

static TARGET void connect_words(const connect_job *job)
{
    const bp_bank *bank = job->bank;
    const size_t stride = bank->starts[bank->groups];
    word_state *states = job->states;
    vec *costs = job->costs;
    if (job->previous_frames == 0)
        for (size_t column = 0; column < stride; column++)
            states[column] = (word_state){v_all(INFINITY), v_all(0)};

    bp_link *links = job->links + job->previous_frames;
    float total = job->previous_frames ? (float)links[-1].total : 0;
    for (int32_t row = 0; row < job->m; row++) {
        const word_state entry = {v_all(total + job->word_cost), v_all(job->previous_frames + row)};
        bp_link link = {-1, job->previous_frames + row, total + job->gap_costs[row]};
        for (int32_t group = 0; group < bank->groups; group++) {
            const int32_t *lengths = bank->lengths + group * LANES, offset = bank->starts[group];
            if (row % STRIP_ROWS == 0)
                compute_strip_costs(bank, group, job->query + (size_t)row * bank->dims, 0,
                                    lengths[LANES - 1], costs + offset, stride);
            const word_state exit_state = advance_group(
                states + offset, costs + row % STRIP_ROWS * stride + offset, lengths[0],
                lengths[LANES - 1], load_group_lengths(bank, group), entry, v_all(job->warp_cost));
            if (v_all_less(v_all((float)link.total), exit_state.total))
                continue;
            float totals[LANES], starts[LANES];
            v_store(totals, exit_state.total);
            v_store(starts, exit_state.start);
            for (int lane = 0; lane < LANES; lane++)
                if (totals[lane] < link.total)
                    link = (bp_link){bank->indices[group * LANES + lane], (int32_t)starts[lane],
                                     totals[lane]};
        }
        links[row] = link;
        total = (float)link.total;
    }
}
