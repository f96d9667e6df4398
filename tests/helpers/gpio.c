// A Pi's GPIO chips, for LD_PRELOAD, so that real lgpio and gpiozero run in the real command.
//
// All state is in the folder $GPIO_RIG, where the tests and every process can see it:
//   dev/gpiochipN   a chip; the file holds its label
//   revision        the board's, as in the device tree
//   N-G.edges       a pipe of edge events. A claim on line G of chip N is a lock on this file,
//                   so the kernel frees it when its holder dies
//   N-G.capacity    how many edge events the kernel would buffer for its last holder
//   N-G.level       its level. As on a Pi, an output stays driven once it is freed
//   N-G.consumer    the label of its last holder
//   N-G.history     a line for each time that it was driven: the level and the monotonic time
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/gpio.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
enum { CHIPS = 16, LINES = 54, DESCRIPTORS = 4096 };

static struct { int chip, line; } opened[DESCRIPTORS];
static __u64 line_flags[CHIPS][LINES];

static const char *redirected(const char *path, char *buffer) {
    if (!strcmp(path, "/proc/device-tree/system/linux,revision")) path = "/revision";
    else if (strcmp(path, "/dev") && strcmp(path, "/dev/") && strncmp(path, "/dev/gpiochip", 13))
        return path;
    snprintf(buffer, PATH_MAX, "%s%s", getenv("GPIO_RIG"), path);
    return buffer;
}

static int open_file(const char *path, int flags, va_list more) {
    char buffer[PATH_MAX];
    int chip, descriptor = REAL(open64)(redirected(path, buffer), flags, va_arg(more, int));
    if (descriptor >= 0 && sscanf(path, "/dev/gpiochip%d", &chip) == 1)
        opened[descriptor].chip = chip;
    return descriptor;
}

#define OPEN(name)                                     \
    int name(const char *path, int flags, ...) {       \
        va_list more;                                  \
        va_start(more, flags);                         \
        int descriptor = open_file(path, flags, more); \
        va_end(more);                                  \
        return descriptor;                             \
    }
OPEN(open)
OPEN(open64)

DIR *opendir(const char *path) {
    char buffer[PATH_MAX];
    return REAL(opendir)(redirected(path, buffer));
}

int access(const char *path, int mode) {
    char buffer[PATH_MAX];
    return REAL(access)(redirected(path, buffer), mode);
}

static int open_state(int chip, int line, const char *kind, int flags) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%d-%d.%s", getenv("GPIO_RIG"), chip, line, kind);
    if (!strcmp(kind, "edges")) mkfifo(path, 0666);
    return REAL(open64)(path, flags | O_CREAT | O_CLOEXEC, 0666);
}

static void get(int chip, int line, const char *kind, char *text, size_t size) {
    int file = open_state(chip, line, kind, O_RDONLY);
    if (read(file, text, size) < 0) abort();
    close(file);
}

static void put(int chip, int line, const char *kind, int flags, const char *text) {
    int file = open_state(chip, line, kind, O_WRONLY | flags);
    if (write(file, text, strlen(text)) < 0) abort();
    close(file);
}

static void drive(int chip, int line, int level) {
    struct timespec now;
    char entry[64];
    clock_gettime(CLOCK_MONOTONIC, &now);
    snprintf(entry, sizeof entry, "%d %ld.%09ld\n", level, (long)now.tv_sec, now.tv_nsec);
    put(chip, line, "level", 0, level ? "1" : "0");
    put(chip, line, "history", O_APPEND, entry);
}

static int claim(int chip, struct gpio_v2_line_request *request) {
    int line = request->offsets[0], descriptor = open_state(chip, line, "edges", O_RDWR);
    if (request->num_lines != 1) abort();
    if (flock(descriptor, LOCK_EX | LOCK_NB)) {
        close(descriptor);
        errno = EBUSY;
        return -1;
    }
    opened[descriptor].chip = chip;
    opened[descriptor].line = line;
    request->fd = descriptor;
    put(chip, line, "consumer", O_TRUNC, request->consumer);
    char capacity[16];
    __u32 size = request->event_buffer_size ? request->event_buffer_size : 16;
    snprintf(capacity, sizeof capacity, "%u", size < 1024 ? size : 1024);
    put(chip, line, "capacity", O_TRUNC, capacity);
    __u64 flags = line_flags[chip][line] = request->config.flags;
    struct gpio_v2_line_config_attribute *first = request->config.attrs;
    int has_level = request->config.num_attrs && first->mask & 1 &&
                    first->attr.id == GPIO_V2_LINE_ATTR_ID_OUTPUT_VALUES;
    if (flags & GPIO_V2_LINE_FLAG_OUTPUT) drive(chip, line, has_level && first->attr.values & 1);
    else if (flags & GPIO_V2_LINE_FLAG_BIAS_PULL_UP) put(chip, line, "level", 0, "1");
    else if (flags & GPIO_V2_LINE_FLAG_INPUT) put(chip, line, "level", 0, "z");
    return 0;
}

int ioctl(int descriptor, unsigned long call, ...) {
    va_list more;
    va_start(more, call);
    void *argument = va_arg(more, void *);
    va_end(more);
    if (_IOC_TYPE(call) != _IOC_TYPE(GPIO_GET_CHIPINFO_IOCTL))
        return REAL(ioctl)(descriptor, call, argument);
    int chip = opened[descriptor].chip, line = opened[descriptor].line;
    struct gpiochip_info *chip_info = argument;
    struct gpio_v2_line_info *line_info = argument;
    struct gpio_v2_line_values *values = argument;
    char level = 'z';
    switch ((unsigned)call) {
    case GPIO_GET_CHIPINFO_IOCTL:
        *chip_info = (struct gpiochip_info){.lines = LINES};
        snprintf(chip_info->name, sizeof chip_info->name, "gpiochip%d", chip);
        return pread(descriptor, chip_info->label, sizeof chip_info->label - 1, 0) < 0 ? -1 : 0;
    case GPIO_V2_GET_LINEINFO_IOCTL:
        line_info->flags = line_flags[chip][line_info->offset];
        get(chip, line_info->offset, "consumer", line_info->consumer, GPIO_MAX_NAME_SIZE - 1);
        return 0;
    case GPIO_V2_GET_LINE_IOCTL:
        return claim(chip, argument);
    case GPIO_V2_LINE_GET_VALUES_IOCTL:
        get(chip, line, "level", &level, 1);
        values->bits = values->mask & (level == '1');
        return 0;
    case GPIO_V2_LINE_SET_VALUES_IOCTL:
        drive(chip, line, values->bits & 1);
        return 0;
    }
    errno = EINVAL;
    return -1;
}
