#include "model/fabric/rate.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LANE_BITS = 4,
    MOST_LANES = 12,
};

static const struct {
    const char *word;
    unsigned long data, signal; /* one lane's Gb/s, rounded down */
} speeds[] = {
    [SPEED_UNKNOWN] = {"???", 0, 0},   [SPEED_SDR] = {"SDR", 2, 2},
    [SPEED_DDR] = {"DDR", 4, 5},       [SPEED_QDR] = {"QDR", 8, 10},
    [SPEED_FDR10] = {"FDR10", 10, 10}, [SPEED_FDR] = {"FDR", 14, 14},
    [SPEED_EDR] = {"EDR", 25, 25},     [SPEED_HDR] = {"HDR", 50, 53},
    [SPEED_NDR] = {"NDR", 100, 106},   [SPEED_XDR] = {"XDR", 200, 212},
};

uint8_t rate_make(unsigned lanes, enum lane_speed speed)
{
    if (lanes < 1 || lanes > MOST_LANES)
        return 0;
    return (uint8_t)((unsigned)speed << LANE_BITS | lanes);
}

unsigned rate_lanes(uint8_t rate)
{
    return rate & ((1u << LANE_BITS) - 1);
}

enum lane_speed rate_speed(uint8_t rate)
{
    return (enum lane_speed)(rate >> LANE_BITS);
}

static enum lane_speed parse_speed(const char *text)
{
    text += strspn(text, " \t");
    unsigned long gigabits = strtoul(text, NULL, 10);

    /* iblinkinfo prints it as "10.0 Gbps (FDR10)". */
    if (gigabits == speeds[SPEED_FDR10].signal && strstr(text, "FDR10"))
        return SPEED_FDR10;
    for (enum lane_speed speed = SPEED_SDR; speed <= SPEED_XDR; speed++) {
        if (!gigabits && !strncmp(text, speeds[speed].word, strlen(speeds[speed].word)))
            return speed;
        if (gigabits == speeds[speed].data || gigabits == speeds[speed].signal)
            return speed;
    }
    return SPEED_UNKNOWN;
}

uint8_t rate_parse(const char *width, const char *speed)
{
    char *end;
    unsigned long lanes = strtoul(width, &end, 10);

    if (lanes > MOST_LANES || (*end != 'x' && *end != 'X'))
        return 0;
    return rate_make((unsigned)lanes, parse_speed(speed));
}

uint8_t rate_find(const char *text)
{
    for (const char *mark = text; (mark = strpbrk(mark, "xX")); mark++) {
        const char *width = mark;
        while (width > text && isdigit((unsigned char)width[-1]))
            width--;
        uint8_t rate = rate_parse(width, mark + 1);
        if (rate)
            return rate;
    }
    return 0;
}

const char *rate_format(uint8_t rate, char text[RATE_TEXT_SIZE])
{
    snprintf(text, RATE_TEXT_SIZE, "%ux%s", rate_lanes(rate), speeds[rate_speed(rate)].word);
    return text;
}

double rate_shortfall(uint8_t rate, uint8_t usual)
{
    unsigned long has = rate_lanes(rate), wants = rate_lanes(usual);

    if (rate_speed(rate) && rate_speed(usual)) {
        has *= speeds[rate_speed(rate)].data;
        wants *= speeds[rate_speed(usual)].data;
    }
    if (!has || has >= wants)
        return 0;
    return 1 - (double)has / (double)wants;
}
