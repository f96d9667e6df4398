/* The cost of each cell between a strip of query frames and one group of references.
 *
 * Nearly all of a search's time is spent here. A tile of sums stays in registers, so each value
 * loaded serves several cells.
 */

INLINE void compute_cost_tiles(const int metric, const int rows, const float *query,
                               const vec *frames, int32_t dims, int32_t first, int32_t stop,
                               vec *costs, size_t stride)
{
    for (int32_t column = first; column < stop; column += TILE_COLUMNS) {
        const vec *tile = frames + (size_t)column * dims;
        vec sums[STRIP_ROWS][TILE_COLUMNS];
        UNROLLED for (int r = 0; r < rows; r++)
            UNROLLED for (int c = 0; c < TILE_COLUMNS; c++)
                sums[r][c] = v_all(0);
        for (ptrdiff_t dim = 0; dim < dims; dim++) {
            vec reference_values[TILE_COLUMNS];
            UNROLLED for (int c = 0; c < TILE_COLUMNS; c++)
                reference_values[c] = tile[c * (ptrdiff_t)dims + dim];
            UNROLLED for (int r = 0; r < rows; r++) {
                const vec query_values = v_all(query[r * (ptrdiff_t)dims + dim]);
                UNROLLED for (int c = 0; c < TILE_COLUMNS; c++) {
                    /* Differences, since |a|^2 + |b|^2 - 2ab cancels when frames are alike. */
                    const vec difference = v_sub(reference_values[c], query_values);
                    if (metric == BP_MANHATTAN)
                        sums[r][c] = v_add(v_abs(difference), sums[r][c]);
                    else if (metric == BP_COSINE)
                        sums[r][c] = v_fma(reference_values[c], query_values, sums[r][c]);
                    else
                        sums[r][c] = v_fma(difference, difference, sums[r][c]);
                }
            }
        }
        UNROLLED for (int r = 0; r < rows; r++)
            UNROLLED for (int c = 0; c < TILE_COLUMNS; c++)
                costs[r * stride + column + c] =
                    metric == BP_COSINE      ? v_max(v_sub(v_all(1), sums[r][c]), v_all(0))
                    : metric == BP_EUCLIDEAN ? v_sqrt(sums[r][c])
                                             : sums[r][c];
    }
}

/* Fills costs[rows][stride] from `first`, a multiple of TILE_COLUMNS, to at least `stop`. */
INLINE void compute_costs(const int rows, const bp_bank *bank, int32_t group, const float *query,
                          int32_t first, int32_t stop, vec *costs, size_t stride)
{
    const int32_t dims = bank->dims;
    const vec *frames = (const vec *)bank->frames + (size_t)bank->starts[group] * dims;
    if (bank->metric == BP_COSINE)
        compute_cost_tiles(BP_COSINE, rows, query, frames, dims, first, stop, costs, stride);
    else if (dims == 1 && bank->metric == BP_SQEUCLIDEAN) /* a plain series: no inner loop */
        compute_cost_tiles(BP_SQEUCLIDEAN, rows, query, frames, 1, first, stop, costs, stride);
    else if (dims == 1) /* and its Euclidean cost needs no root */
        compute_cost_tiles(BP_MANHATTAN, rows, query, frames, 1, first, stop, costs, stride);
    else if (bank->metric == BP_MANHATTAN)
        compute_cost_tiles(BP_MANHATTAN, rows, query, frames, dims, first, stop, costs, stride);
    else if (bank->metric == BP_EUCLIDEAN)
        compute_cost_tiles(BP_EUCLIDEAN, rows, query, frames, dims, first, stop, costs, stride);
    else
        compute_cost_tiles(BP_SQEUCLIDEAN, rows, query, frames, dims, first, stop, costs, stride);
}

static __attribute__((noinline)) TARGET void compute_strip_costs(const bp_bank *bank, int32_t group,
                                                                 const float *query, int32_t first,
                                                                 int32_t stop, vec *costs,
                                                                 size_t stride)
{
    compute_costs(STRIP_ROWS, bank, group, query, first, stop, costs, stride);
}

INLINE vec load_group_lengths(const bp_bank *bank, int32_t group)
{
    float lengths[LANES];
    for (int lane = 0; lane < LANES; lane++)
        lengths[lane] = (float)bank->lengths[group * LANES + lane];
    return v_load(lengths);
}
