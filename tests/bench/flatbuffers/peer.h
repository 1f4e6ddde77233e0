/* FlatBuffers holding the same content as a tree. */
#ifndef BENCH_FLATBUFFERS_PEER_H
#define BENCH_FLATBUFFERS_PEER_H

#include <calltree/calltree.h>

#ifdef __cplusplus
extern "C" {
#endif

struct flatbuffer;

struct flatbuffer *flatbuffer_of(const ct_tree *tree);
bool flatbuffer_verifies(const struct flatbuffer *buffer);
void flatbuffer_free(struct flatbuffer *buffer);

#ifdef __cplusplus
}
#endif

#endif
