/* Lays a sequence out as [dims][stride] doubles for the wavefront, a square of values at a time.
 *
 * For a short pair, doing this value by value took a quarter of the time.
 */

INLINE dvec load_values(const bp_sequence *sequence, size_t index)
{
    double values[DOUBLE_LANES];
    if (sequence->is_double)
        return d_load((const double *)sequence->values + index);
    for (int lane = 0; lane < DOUBLE_LANES; lane++)
        values[lane] = load_value(sequence, index + lane);
    return d_load(values);
}

INLINE void transpose_square(dvec *rows)
{
    UNROLLED for (int width = 1; width < DOUBLE_LANES; width *= 2) {
        dvec zipped[DOUBLE_LANES + 1];
        UNROLLED for (int k = 0; k < DOUBLE_LANES / 2; k++) {
            zipped[2 * k] = d_zip_low(rows[k], rows[k + DOUBLE_LANES / 2]);
            zipped[2 * k + 1] = d_zip_high(rows[k], rows[k + DOUBLE_LANES / 2]);
        }
        UNROLLED for (int k = 0; k < DOUBLE_LANES; k++)
            rows[k] = zipped[k];
    }
}

/* `count` frames, which is 1 or DOUBLE_LANES, from the value `offset` on; `step` values apart. */
INLINE void transpose_frames(const int count, const bp_sequence *sequence, ptrdiff_t offset,
                             ptrdiff_t step, int metric, double *restrict out, size_t stride,
                             dvec *squares)
{
    const ptrdiff_t dims = sequence->dims;
    double scales[DOUBLE_LANES], values[DOUBLE_LANES] = {0};
    for (int k = 0; k < DOUBLE_LANES; k++)
        scales[k] = 1;
    if (metric == BP_COSINE)
        for (int k = 0; k < count; k++) {
            const double square = sum_squares(sequence, offset + k * step, dims);
            scales[k] = square > 0 ? 1 / sqrt(square) : 0;
        }
    const dvec scale = d_load(scales);

    ptrdiff_t dim = 0;
    for (; count > 1 && dim + DOUBLE_LANES <= dims; dim += DOUBLE_LANES) {
        dvec rows[DOUBLE_LANES], sum = d_all(0);
        UNROLLED for (int k = 0; k < DOUBLE_LANES; k++)
            rows[k] = load_values(sequence, offset + k * step + dim);
        transpose_square(rows);
        UNROLLED for (int k = 0; k < DOUBLE_LANES; k++) {
            sum = d_fma(rows[k], rows[k], sum);
            d_store(out + (dim + k) * stride, rows[k] * scale);
        }
        *squares += sum;
    }
    for (; dim < dims; dim++) {
        UNROLLED for (int k = 0; k < count; k++)
            values[k] = load_value(sequence, offset + k * step + dim);
        const dvec row = d_load(values);
        *squares = d_fma(row, row, *squares);
        if (count > 1)
            d_store(out + dim * stride, row * scale);
        else
            out[dim * stride] = values[0] * scales[0];
    }
}

/* Inlined for each type of value, so that its loops have no branch. */
INLINE double transpose_all(const bp_sequence sequence, int reverse, int metric, double *out,
                            size_t stride)
{
    const ptrdiff_t frames = sequence.frames, step = reverse ? -sequence.dims : sequence.dims;
    const ptrdiff_t start = reverse ? (frames - 1) * sequence.dims : 0;
    dvec squares = d_all(0);
    if (frames < DOUBLE_LANES) {
        for (ptrdiff_t offset = 0; offset < frames; offset++)
            transpose_frames(1, &sequence, start + offset * step, step, metric, out + offset,
                             stride, &squares);
    } else {
        for (ptrdiff_t next = 0; next < frames; next += DOUBLE_LANES) {
            const ptrdiff_t offset = MIN(next, frames - DOUBLE_LANES); /* the last may overlap */
            transpose_frames(DOUBLE_LANES, &sequence, start + offset * step, step, metric,
                             out + offset, stride, &squares);
        }
    }
    double lanes[DOUBLE_LANES], sum = 0;
    d_store(lanes, squares);
    for (int lane = 0; lane < DOUBLE_LANES; lane++)
        sum += lanes[lane];
    return sum;
}

static TARGET double transpose(const bp_sequence *sequence, int reverse, int metric, double *out,
                               size_t stride)
{
    const void *values = sequence->values;
    const int32_t frames = sequence->frames, dims = sequence->dims;
    if (sequence->is_double)
        return transpose_all((bp_sequence){values, 1, frames, dims}, reverse, metric, out, stride);
    return transpose_all((bp_sequence){values, 0, frames, dims}, reverse, metric, out, stride);
}
