/* Tracks a stream's noise floor, peak, background level and activity, and marks active frames.
 *
 * It is in C because each frame depends on the last, and it runs on every frame, even in silence.
 * The floor is estimated by minimum statistics: the minimum smoothed power over BP_FLOOR_BLOCKS
 * blocks of frames. Speech has pauses and so does not raise it, but steady noise does.
 */
#include "internal.h"

static float update_noise_floor(bp_level_follower *state, int band, float power)
{
    float *minima = state->minima[band];
    state->smooth[band] += (state->age ? state->smoothing : 1) * (power - state->smooth[band]);
    if (state->block_age == 0) {
        for (int block = BP_FLOOR_BLOCKS - 1; block > 0; block--)
            minima[block] = state->age ? minima[block - 1] : power;
        minima[0] = state->smooth[band];
    }
    float floor = minima[0] = MIN(minima[0], state->smooth[band]);
    for (int block = 1; block < BP_FLOOR_BLOCKS; block++)
        floor = MIN(floor, minima[block]);
    return floor;
}

void bp_follow_levels(bp_level_follower *state, const float *energies, int32_t frame_count,
                      bp_levels *levels)
{
    for (bp_levels *row = levels; row < levels + frame_count; row++, energies += BP_BANDS) {
        int is_above_floor = state->age < state->opening_frames;
        float level = 0, floor = 0;
        for (int first = 0; first < BP_BANDS; first += BP_GROUP_BANDS) {
            float group_level = 0, group_floor = 0;
            for (int band = first; band < first + BP_GROUP_BANDS; band++) {
                const float power = energies[band] + state->silence; /* avoids slow denormals */
                group_level += power;
                group_floor += row->floor[band] = update_noise_floor(state, band, power);
            }
            is_above_floor |= group_level > state->over_floor * group_floor;
            level += group_level;
            floor += group_floor;
        }
        is_above_floor &= level > state->audible;
        row->active = is_above_floor && state->was_above_floor;
        state->was_above_floor = is_above_floor;

        row->rise = state->age && level > state->peak ? level / state->peak : 1;
        row->peak = state->peak = MAX(level, state->peak * state->peak_decay);
        state->background *=
            level > state->background ? state->background_up : state->background_down;
        row->background = state->background = MAX(state->background, floor);
        const int has_sound = level > state->over_floor * floor;
        const int flags[2] = {has_sound, has_sound && level < state->weak_ratio * state->peak};
        for (int index = 0; index < 2; index++) { /* `silence` avoids denormals */
            const float change = flags[index] + state->silence - state->activity[index];
            row->activity[index] = state->activity[index] += state->activity_rate * change;
        }
        state->age += state->age <= state->opening_frames;
        state->block_age = state->block_age + 1 < state->block_frames ? state->block_age + 1 : 0;
    }
}
