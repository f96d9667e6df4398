/* DTW of plain series in double precision: one value to a frame, type-2 steps, anchored ends and no
 * window. Their costs are so cheap that the wavefront is bound by its unaligned loads.
 *
 * Here each lane has a table of its own, and a strip of columns stays in registers as it moves down
 * the rows. The lanes are either several references, or bands of rows from one long pair.
 */

/* Advances the sums in column[row_count] by SERIES_COLUMNS, whose values are `references`.
 *
 * edge[1 + SERIES_COLUMNS] is the row above, from the old column on, and is replaced by the last
 * row. Unless it is NULL, cells[row_count][stride] gets every sum. */
INLINE void advance_columns(const int is_squared, const dvec *query, size_t row_count,
                            const dvec *references, dvec *column, dvec *edge, dvec *cells,
                            size_t stride)
{
    dvec above[1 + SERIES_COLUMNS], values[SERIES_COLUMNS];
    UNROLLED for (int c = 0; c <= SERIES_COLUMNS; c++)
        above[c] = edge[c];
    UNROLLED for (int c = 0; c < SERIES_COLUMNS; c++)
        values[c] = references[c];
    for (size_t row = 0; row < row_count; row++) {
        const dvec query_value = query[row];
        dvec left = column[row];
        UNROLLED for (int c = 0; c < SERIES_COLUMNS; c++) {
            const dvec difference = query_value - values[c];
            const dvec best = d_min(d_min(above[c], above[c + 1]), left);
            above[c] = left;
            if (is_squared)
                left = best + difference * difference;
            else
                left = best + d_abs(difference);
            if (cells)
                cells[row * stride + c] = left;
        }
        column[row] = above[SERIES_COLUMNS] = left;
    }
    UNROLLED for (int c = 0; c <= SERIES_COLUMNS; c++)
        edge[c] = above[c];
}

INLINE double *get_lane(dvec *vector, size_t lane) { return (double *)vector + lane; }

INLINE double get_series_value(const pair_job *job, int is_reference, size_t index)
{
    return is_reference ? job->reference[job->n - 1 - index] : job->query[index];
}

/* Each lane has a band of rows, and is one strip behind the lane above it. The distance is
 * symmetric, so the rows are the shorter series, which needs less memory. */
static TARGET double sweep_series(const pair_job *job)
{
    const int is_swapped = job->m > job->n;
    const size_t m = MIN(job->m, job->n), row_count = (m + DOUBLE_LANES - 1) / DOUBLE_LANES;
    const ptrdiff_t n = MAX(job->m, job->n);
    dvec *query = (dvec *)job->costs, *column = query + row_count, edge[1 + SERIES_COLUMNS];
    for (size_t row = 0; row < row_count; row++) {
        column[row] = d_all(INFINITY);
        for (size_t lane = 0; lane < DOUBLE_LANES; lane++)
            *get_lane(query + row, lane) =
                get_series_value(job, is_swapped, MIN(lane * row_count + row, m - 1));
    }
    for (int c = 0; c <= SERIES_COLUMNS; c++)
        edge[c] = d_all(INFINITY);

    /* The first strip begins early, so that a strip ends at the last column. */
    const ptrdiff_t last_lane = DOUBLE_LANES - 1; /* MIN_SERIES_FRAMES leaves it some rows */
    ptrdiff_t first = n - (ptrdiff_t)round_up(n, SERIES_COLUMNS);
    for (; first < n + last_lane * SERIES_COLUMNS; first += SERIES_COLUMNS) {
        dvec references[SERIES_COLUMNS];
        for (int c = 0; c < SERIES_COLUMNS; c++)
            for (int lane = 0; lane < DOUBLE_LANES; lane++) {
                const ptrdiff_t index = first + c - lane * SERIES_COLUMNS;
                *get_lane(references + c, lane) =
                    index >= 0 && index < n ? get_series_value(job, !is_swapped, index) : INFINITY;
            }
        for (int c = 0; c <= SERIES_COLUMNS; c++) {
            for (int lane = DOUBLE_LANES - 1; lane > 0; lane--)
                *get_lane(edge + c, lane) = *get_lane(edge + c, lane - 1);
            *get_lane(edge + c, 0) = first + c == 0 ? 0 : INFINITY; /* the path's origin */
        }
        if (job->options.metric == BP_SQEUCLIDEAN)
            advance_columns(1, query, row_count, references, column, edge, NULL, 0);
        else
            advance_columns(0, query, row_count, references, column, edge, NULL, 0);
    }
    return *get_lane(column + (m - 1 - last_lane * row_count), last_lane);
}

static TARGET void fill_series_tables(const series_job *job)
{
    const dvec *query = (const dvec *)job->query, *references = (const dvec *)job->references;
    dvec *column = (dvec *)job->column, *cells = (dvec *)job->tables;
    for (size_t row = 0; row < job->row_count; row++)
        column[row] = d_all(INFINITY);
    for (size_t first = 0; first < job->column_count; first += SERIES_COLUMNS) {
        dvec edge[1 + SERIES_COLUMNS];
        UNROLLED for (int c = 0; c <= SERIES_COLUMNS; c++)
            edge[c] = d_all(first + c == 0 ? 0 : INFINITY);
        if (job->metric == BP_SQEUCLIDEAN)
            advance_columns(1, query, job->row_count, references + first, column, edge,
                            cells + first, job->stride);
        else
            advance_columns(0, query, job->row_count, references + first, column, edge,
                            cells + first, job->stride);
    }
}
