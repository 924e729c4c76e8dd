/* A link's width and speed, packed in one byte. 0 means that the source does not give them. */
#ifndef MODEL_FABRIC_RATE_H
#define MODEL_FABRIC_RATE_H

#include <stdbool.h>
#include <stdint.h>

/* From the slowest up. */
enum lane_speed {
    SPEED_UNKNOWN,
    SPEED_SDR,
    SPEED_DDR,
    SPEED_QDR,
    SPEED_FDR10,
    SPEED_FDR,
    SPEED_EDR,
    SPEED_HDR,
    SPEED_NDR,
    SPEED_XDR,
};

enum {
    RATE_TEXT_SIZE = 16
};

/* 0 unless there are 1 to 12 lanes. */
uint8_t rate_make(unsigned lanes, enum lane_speed speed);
/* Reads a width, as "4x", and a speed, as "HDR" or as one lane's Gb/s. Other text may follow. */
uint8_t rate_parse(const char *width, const char *speed);
/* Reads the first rate in the text, as "4xHDR", "4x HDR" or "4X 53.125 Gbps". */
uint8_t rate_find(const char *text);
/* Writes it as ibnetdiscover does, and returns the text. */
const char *rate_format(uint8_t rate, char text[RATE_TEXT_SIZE]);
unsigned rate_lanes(uint8_t rate);
enum lane_speed rate_speed(uint8_t rate);
/* The part of the usual rate that this one lacks, from 0 to 1. What is unknown counts as equal. */
double rate_shortfall(uint8_t rate, uint8_t usual);

#endif
