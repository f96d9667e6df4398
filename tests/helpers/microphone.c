/* An ALSA device for tests, at one rate, width and channel count. See microphone.py.
 *
 * It hears, in real time, the sum of two float32 files in its folder: `background`, looped, and
 * `room`, a timeline whose frame 0 lies at `epoch_ms` on the monotonic clock. Empty files in the
 * folder switch its faults on.
 *
 * With `playback` it is a speaker instead (see speaker.py). It appends its frames to the file
 * `played`, and its buffer size to `starts` whenever a stream starts. */
#include <alsa/asoundlib.h>
#include <alsa/pcm_external.h>
#include <math.h>
#include <sys/stat.h>
#include <sys/timerfd.h>

typedef struct {
    snd_pcm_ioplug_t io;
    int folder, room, background;
    long long epoch_ms, start_frame, frames_made;
} microphone;

static int has(const microphone *mic, const char *fault) {
    return faccessat(mic->folder, fault, F_OK, 0) == 0;
}

static void hang_while_frozen(const microphone *mic) {
    while (has(mic, "frozen"))
        usleep(20000);
}

static long long now_frame(const microphone *mic) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (long long)((now.tv_sec + now.tv_nsec / 1e9 - mic->epoch_ms / 1e3) * mic->io.rate);
}

static int open_log(const microphone *mic, const char *name) {
    return openat(mic->folder, name, O_WRONLY | O_APPEND | O_CREAT, 0666);
}

static int start(snd_pcm_ioplug_t *io) {
    microphone *mic = io->private_data;
    long long period_ns = 1000000000LL * io->period_size / io->rate;
    struct timespec period = {period_ns / 1000000000, period_ns % 1000000000};
    mic->start_frame = now_frame(mic);
    if (io->stream == SND_PCM_STREAM_PLAYBACK) {
        int log = open_log(mic, "starts");
        dprintf(log, "%lu\n", io->buffer_size);
        close(log);
    }
    return timerfd_settime(io->poll_fd, 0, &(struct itimerspec){period, period}, NULL);
}

static int stop(snd_pcm_ioplug_t *io) {
    microphone *mic = io->private_data;
    hang_while_frozen(mic);
    mic->frames_made = 0;
    return timerfd_settime(io->poll_fd, 0, &(struct itimerspec){0}, NULL);
}

static snd_pcm_sframes_t pointer(snd_pcm_ioplug_t *io) {
    microphone *mic = io->private_data;
    uint64_t periods;
    hang_while_frozen(mic);
    if (has(mic, "unplugged"))
        snd_pcm_ioplug_set_state(io, SND_PCM_STATE_DISCONNECTED);
    else if (unlinkat(mic->folder, "overrun", 0) == 0)
        return -EPIPE;
    else if (read(io->poll_fd, &periods, sizeof periods) == sizeof periods)
        mic->frames_made += periods * io->period_size;
    /* A late reader catches up instead of overrunning, so that a busy machine fails no test. */
    long long most = io->appl_ptr + io->buffer_size - 1;
    if (io->stream == SND_PCM_STREAM_PLAYBACK)
        most = io->appl_ptr ? io->appl_ptr - 1 : 0;
    return (mic->frames_made < most ? mic->frames_made : most) % io->buffer_size;
}

static snd_pcm_sframes_t transfer(snd_pcm_ioplug_t *io, const snd_pcm_channel_area_t *areas,
                                  snd_pcm_uframes_t offset, snd_pcm_uframes_t frames) {
    microphone *mic = io->private_data;
    if (io->stream == SND_PCM_STREAM_PLAYBACK) {
        int log = open_log(mic, "played"), frame_bytes = areas->step / 8;
        ssize_t size = write(log, (char *)areas->addr + offset * frame_bytes, frames * frame_bytes);
        close(log);
        return size < 0 ? -EIO : (snd_pcm_sframes_t)frames;
    }
    size_t count = frames * io->channels, bytes = count * sizeof(float);
    off_t at = (mic->start_frame + io->appl_ptr) * io->channels * sizeof(float);
    struct stat loop;
    float *heard = calloc(2, bytes);
    /* The background is written twice over, so that no read needs to wrap. */
    int failed = !heard || fstat(mic->background, &loop) ||
                 pread(mic->room, heard, bytes, at) < 0 ||
                 pread(mic->background, heard + count, bytes, at % (loop.st_size / 2)) < 0;
    for (size_t i = 0; !failed && i < count; i++) {
        double sample = fmax(-1, fmin(heard[i] + heard[count + i], 1 - 1 / 32768.0));
        if (io->format == SND_PCM_FORMAT_S16_LE)
            ((int16_t *)areas->addr)[offset * io->channels + i] = lrint(sample * 32768);
        else
            ((int32_t *)areas->addr)[offset * io->channels + i] = lrint(sample * 2147483648.0);
    }
    free(heard);
    return failed ? -EIO : (snd_pcm_sframes_t)frames;
}

static int poll_revents(snd_pcm_ioplug_t *io, struct pollfd *polled, unsigned count,
                        unsigned short *events) {
    (void)count;
    *events = polled->revents;
    if (io->stream == SND_PCM_STREAM_PLAYBACK && *events & POLLIN)
        *events = POLLOUT;
    *events |= (io->state == SND_PCM_STATE_DISCONNECTED ? POLLERR : 0);
    return 0;
}

static int release(snd_pcm_ioplug_t *io) {
    microphone *mic = io->private_data;
    hang_while_frozen(mic);
    close(io->poll_fd);
    close(mic->room);
    close(mic->background);
    close(mic->folder);
    free(mic);
    return 0;
}

static const snd_pcm_ioplug_callback_t callbacks = {
    .start = start,
    .stop = stop,
    .prepare = stop,
    .pointer = pointer,
    .transfer = transfer,
    .poll_revents = poll_revents,
    .close = release,
};

static const char *setting(snd_config_t *conf, const char *key) {
    const char *text = "";
    if (snd_config_search(conf, key, &conf) == 0)
        snd_config_get_string(conf, &text);
    return text;
}

SND_PCM_PLUGIN_DEFINE_FUNC(fake) {
    (void)root;
    microphone found = {.folder = open(setting(conf, "folder"), O_RDONLY)}, *mic;
    snd_pcm_stream_t direction =
        *setting(conf, "playback") ? SND_PCM_STREAM_PLAYBACK : SND_PCM_STREAM_CAPTURE;
    int error = stream != direction || !*setting(conf, "present") || has(&found, "unplugged")
                    ? -ENODEV
                : has(&found, "busy")           ? -EBUSY
                : !(mic = malloc(sizeof *mic)) ? -ENOMEM
                                                : 0;
    if (error) {
        close(found.folder);
        return error;
    }
    *mic = (microphone){
        .io = {.version = SND_PCM_IOPLUG_VERSION,
               .name = "fake",
               .callback = &callbacks,
               .private_data = mic,
               .poll_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK),
               .poll_events = POLLIN},
        .folder = found.folder,
        .room = openat(found.folder, "room", O_RDONLY),
        .background = openat(found.folder, "background", O_RDONLY),
        .epoch_ms = atoll(setting(conf, "epoch_ms")),
    };
    if ((error = snd_pcm_ioplug_create(&mic->io, name, stream, mode)) < 0)
        return error;
    unsigned access[] = {SND_PCM_ACCESS_RW_INTERLEAVED, SND_PCM_ACCESS_MMAP_INTERLEAVED};
    unsigned format = snd_pcm_format_value(setting(conf, "format"));
    unsigned rate = atoi(setting(conf, "rate")), channels = atoi(setting(conf, "channels"));
    snd_pcm_ioplug_set_param_list(&mic->io, SND_PCM_IOPLUG_HW_ACCESS, 2, access);
    snd_pcm_ioplug_set_param_list(&mic->io, SND_PCM_IOPLUG_HW_FORMAT, 1, &format);
    snd_pcm_ioplug_set_param_minmax(&mic->io, SND_PCM_IOPLUG_HW_RATE, rate, rate);
    snd_pcm_ioplug_set_param_minmax(&mic->io, SND_PCM_IOPLUG_HW_CHANNELS, channels, channels);
    snd_pcm_ioplug_set_param_minmax(&mic->io, SND_PCM_IOPLUG_HW_PERIOD_BYTES, 128, 1 << 17);
    snd_pcm_ioplug_set_param_minmax(&mic->io, SND_PCM_IOPLUG_HW_PERIODS, 2, 64);
    *pcmp = mic->io.pcm;
    return 0;
}
SND_PCM_PLUGIN_SYMBOL(fake)
