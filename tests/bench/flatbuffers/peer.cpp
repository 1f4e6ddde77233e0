#include "peer.h"

#include "tree_generated.h"

#include <string_view>
#include <unordered_map>
#include <vector>

using flatbuffers::Offset;

struct flatbuffer {
    flatbuffers::DetachedBuffer bytes;
};

namespace
{

class Converter
{
  public:
    flatbuffers::DetachedBuffer convert(const ct_tree *tree)
    {
        std::vector<Offset<Section>> sections;
        for (size_t i = 0; i < ct_tree_thread_count(tree); i++) {
            sections.push_back(section(ct_tree_thread(tree, i)));
        }
        builder.Finish(CreateFileDirect(builder, &strings, &sections));
        return builder.Release();
    }

  private:
    flatbuffers::FlatBufferBuilder builder;
    std::vector<Offset<flatbuffers::String>> strings;
    std::unordered_map<std::string_view, uint32_t> string_ids;

    uint32_t intern(ct_string text)
    {
        auto next_id = static_cast<uint32_t>(strings.size());
        auto [entry, is_new] = string_ids.try_emplace({text.data, text.size}, next_id);
        if (is_new) {
            strings.push_back(builder.CreateString(text.data, text.size));
        }
        return entry->second;
    }

    // An empty list is left out, which spares the verifier.
    Offset<flatbuffers::Vector<uint64_t>> list(ct_ids ids)
    {
        std::vector<uint64_t> items(ids.count);
        for (size_t i = 0; i < ids.count; i++) {
            items[i] = ct_id_at(ids, i);
        }
        return items.empty() ? 0 : builder.CreateVector(items);
    }

    Offset<flatbuffers::Vector<const Arg *>> args(const ct_node &node)
    {
        std::vector<Arg> items;
        ct_arg arg;
        for (ct_arg_iterator all = ct_node_args(&node); ct_next_arg(&all, &arg);) {
            bool is_string = arg.value.type == CT_STRING;
            items.emplace_back(intern(arg.key), static_cast<uint8_t>(arg.value.type),
                               is_string ? intern(arg.value.as.string) : arg.value.as.u64);
        }
        return items.empty() ? 0 : builder.CreateVectorOfStructs(items);
    }

    Offset<Section> section(const ct_thread *thread)
    {
        std::vector<Offset<Node>> nodes;
        ct_node node;
        for (size_t i = 0; ct_thread_node(thread, i, &node); i++) {
            nodes.push_back(CreateNode(builder, node.id, intern(node.name), intern(node.category),
                                       node.start, node.duration, node.level, node.parent_id,
                                       list(node.children), args(node)));
        }
        ct_thread_key key = ct_thread_key_of(thread);
        return CreateSection(builder, key.pid, key.tid, key.host, builder.CreateVector(nodes),
                             list(ct_thread_roots(thread)), list(ct_thread_sequence(thread)));
    }
};

} // namespace

flatbuffer *flatbuffer_of(const ct_tree *tree)
{
    return new flatbuffer{Converter().convert(tree)};
}

bool flatbuffer_verifies(const flatbuffer *buffer)
{
    const flatbuffers::uoffset_t deepest = 64;
    const flatbuffers::uoffset_t most_tables = UINT32_MAX;
    flatbuffers::Verifier verifier(buffer->bytes.data(), buffer->bytes.size(), deepest,
                                   most_tables);
    return VerifyFileBuffer(verifier);
}

void flatbuffer_free(flatbuffer *buffer)
{
    delete buffer;
}
