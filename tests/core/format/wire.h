/* DFTCGRP2 files spelled out by hand, so that tests do not trust the library's own writer.
 *
 * A spelling is a list of words. H is the header; 1:n, 4:n and 8:n are integers of that many bytes,
 * and a bare number has four; 'text is a string with its size, in which ~ stands for a NUL. */
#ifndef TEST_FORMAT_WIRE_H
#define TEST_FORMAT_WIRE_H

#include "support/trees.h"

/* The words of a node up to its child count: name and category 0, start 10, duration 20. */
#define NODE(id, parent) " 8:" #id " 0 0 8:10 8:20 0 8:" #parent " "

/* A file with one string and one thread, up to that thread's node count. */
#define ONE_THREAD "H 1 'f 1  7 8 9 "

ct_string wire(const char *spelling);

/* The error of loading the bytes, which must be the same whether they are copied or borrowed. */
ct_error refusal_of(ct_string bytes);

#endif
