/* Reads the .aspt files of ArkCompiler's sampling profiler. A file is a run of *records*, each of
 * which is a module (an .abc file of bytecode) or a sample (a thread's call stack at one moment):
 *
 *     module   word 0xffffffff, word key, u32 checksum, word size, path
 *     sample   u32 thread, u32 status, word depth, frames (innermost first)
 *
 * A *frame* is one level of a stack: a word for the offset of the method in its module, a word for
 * the key of that module, and perhaps more bytes, which are ignored. A word has 4 or 8 bytes.
 *
 * There is no header, and a file does not say how large a word or a frame is, which is its
 * *layout*. So the file is first walked in each known layout, and the one in which the most
 * samples make sense is taken. Then equal stacks are counted. Names come last, since a module's
 * record may follow the samples that use it.
 *
 * The result is a tree with one node for each call path. A node's self weight is the number of
 * samples that end at it. A recorder builds one thread of the tree, and knows a *path* by a
 * number, of which 0 is above the roots. */
#include "convert/formats/ark/ark.h"
#include "core/base/hash.h"
#include "core/format/cursor.h"
#include "core/io/file.h"
#include "core/record/stacks.h"
#include "text/number.h"

#define FRAME_SIZE_SETTING "ark-frame-size"
#define MODULE_MARKER UINT32_MAX

enum {
    /* A module's key is an address, but two small keys have meanings of their own. */
    BRIDGE_KEY = 1,           /* a frame between interpreted and native code */
    EXTERNAL_KEY = 2,         /* a frame of another virtual machine */
    LOWEST_ADDRESS = 1 << 16, /* no real module has a lower key */
    MOST_FRAMES = 100,        /* the sampler keeps no more */
    /* A file that begins with so many plausible records is an .aspt file, whatever follows. */
    CONVINCING_RECORDS = 3
};

/* ---- Records --------------------------------------------------------------------------------- */

typedef struct aspt_layout {
    size_t frame_size;
    size_t word_size;
    /* The user named this layout, so the checks of whether a record is plausible are left out. */
    bool is_given; /* by --ark-frame-size */
} aspt_layout;

static const aspt_layout layouts[] = {
    {16, 8, false}, {24, 8, false}, {40, 8, false}, {8, 4, false}, {12, 4, false}, {20, 4, false},
};

typedef struct aspt_frame {
    uint64_t method; /* its offset in the module */
    uint64_t key;
} aspt_frame;

typedef struct aspt_record {
    size_t offset;

    /* Of a module. */
    uint64_t key;
    uint32_t checksum;
    ct_string path;

    /* Of a sample. */
    uint32_t thread;
    ct_ark_status status;
    size_t depth;
    const uint8_t *frames;
} aspt_record;

/* What take_record() found. The last three end the file. They are in order from the best ending to
 * the worst, and the code compares them with <. CUT means that the file ends inside a record. */
typedef enum aspt_step {
    MODULE,
    SAMPLE,
    CLEAN_END,
    CUT,
    NONSENSE
} aspt_step;

static CT_ALWAYS_INLINE uint64_t take_word(ct_cursor *file, const aspt_layout *layout)
{
    return layout->word_size == 8 ? ct_cursor_u64(file) : ct_cursor_u32(file);
}

static CT_ALWAYS_INLINE aspt_frame frame_at(const aspt_layout *layout, const uint8_t *frames,
                                            size_t position)
{
    const uint8_t *frame = frames + position * layout->frame_size;
    return layout->word_size == 8 ? (aspt_frame){ct_get_u64(frame), ct_get_u64(frame + 8)}
                                  : (aspt_frame){ct_get_u32(frame), ct_get_u32(frame + 4)};
}

static aspt_step take_module(ct_cursor *file, const aspt_layout *layout, aspt_record *record)
{
    take_word(file, layout); /* MODULE_MARKER */
    record->key = take_word(file, layout);
    if (!file->is_cut && record->key < LOWEST_ADDRESS && !layout->is_given) {
        return NONSENSE;
    }
    record->checksum = ct_cursor_u32(file);
    uint64_t size = take_word(file, layout);
    if (!file->is_cut && (size == 0 || size > CT_PATH_MAX)) {
        return NONSENSE;
    }
    record->path = (ct_string){(const char *)ct_cursor_take(file, size), (size_t)size};
    return file->is_cut ? CUT : MODULE;
}

/* If the file ends inside the sample, `record->depth` counts only the frames that are there. */
static aspt_step take_sample(ct_cursor *file, const aspt_layout *layout, aspt_record *record)
{
    record->thread = ct_cursor_u32(file);
    uint32_t status = ct_cursor_u32(file);
    uint64_t depth = take_word(file, layout);
    /* A depth of 0 is usually a sign of the wrong layout, or of the zeros that a crash can leave at
     * the end of a file. It is believed only in the user's layout, and with a status. A cursor that
     * has run out also gives 0, and that case is reported as CUT below. */
    bool may_be_empty = file->is_cut || (layout->is_given && status != CT_ARK_UNSET);
    if (status >= CT_ARK_STATUS_COUNT || depth > MOST_FRAMES || (depth == 0 && !may_be_empty)) {
        return NONSENSE;
    }
    record->status = (ct_ark_status)status;
    record->frames = file->next;
    record->depth = ct_size_min((size_t)depth, ct_cursor_left(file) / layout->frame_size);
    ct_cursor_skip(file, depth * layout->frame_size);
    return file->is_cut ? CUT : SAMPLE;
}

static aspt_step take_record(ct_cursor *file, const aspt_layout *layout, aspt_record *record)
{
    *record = (aspt_record){.offset = ct_cursor_offset(file)};
    if (ct_cursor_left(file) == 0) {
        return CLEAN_END;
    }
    ct_cursor ahead = *file;
    return take_word(&ahead, layout) == MODULE_MARKER ? take_module(file, layout, record)
                                                      : take_sample(file, layout, record);
}

/* ---- Finding the layout ---------------------------------------------------------------------- */

/* How far a file makes sense in one layout. */
typedef struct aspt_walk {
    aspt_layout layout;
    aspt_step end;
    size_t size; /* the bytes before the record that ended the walk */
    size_t modules;
    size_t samples;
    size_t rival_frame_size; /* of another layout that meets no nonsense, or 0 */
} aspt_walk;

static bool has_likely_frames(const aspt_layout *layout, const aspt_record *record)
{
    /* If a 64-bit file is read with 32-bit words, the upper half of the depth, which is 0, appears
     * as the first frame's method. */
    if (layout->word_size == 4 && record->depth > 0 && ct_get_u32(record->frames) == 0) {
        return false;
    }
    for (size_t i = 0; i < record->depth; i++) {
        aspt_frame frame = frame_at(layout, record->frames, i);
        bool is_special = frame.key == BRIDGE_KEY || frame.key == EXTERNAL_KEY;
        if (frame.method > UINT32_MAX || (frame.key < LOWEST_ADDRESS && !is_special)) {
            return false;
        }
    }
    return true;
}

static aspt_walk walk_as(ct_string file, aspt_layout layout)
{
    aspt_walk walk = {.layout = layout};
    ct_cursor cursor = ct_cursor_over(file.data, file.size);
    do {
        aspt_record record;
        walk.end = take_record(&cursor, &layout, &record);
        if (!layout.is_given && !has_likely_frames(&layout, &record)) {
            walk.end = NONSENSE;
        }
        walk.size = record.offset;
        walk.modules += walk.end == MODULE;
        walk.samples += walk.end == SAMPLE;
    } while (walk.end < CLEAN_END);
    return walk;
}

/* Whether `a` is the likelier layout. Meeting no nonsense counts most, then the number of samples,
 * and then the ending. */
static bool is_better(const aspt_walk *a, const aspt_walk *b)
{
    if ((a->end == NONSENSE) != (b->end == NONSENSE)) {
        return b->end == NONSENSE;
    }
    return a->samples != b->samples ? a->samples > b->samples : a->end < b->end;
}

static aspt_walk best_walk(ct_string file)
{
    aspt_walk walks[CT_COUNT_OF(layouts)];
    aspt_walk *best = &walks[0];
    for (size_t i = 0; i < CT_COUNT_OF(layouts); i++) {
        walks[i] = walk_as(file, layouts[i]);
        best = is_better(&walks[i], best) ? &walks[i] : best;
    }
    /* Notes the first other layout that also fits, for a warning. Even a clean end is no proof,
     * since a file may have been cut just where frames of another size would end. */
    for (size_t i = CT_COUNT_OF(layouts); i-- > 0;) {
        if (&walks[i] != best && walks[i].end != NONSENSE) {
            best->rival_frame_size = layouts[i].frame_size;
        }
    }
    return *best;
}

/* Walks the file in the layout that the user gave, or else in the best. */
static bool find_layout(const ct_importer *importer, ct_string file, aspt_walk *walk)
{
    const char *given = ct_importer_setting(importer, FRAME_SIZE_SETTING);
    uint64_t size = 0;
    if (!given) {
        *walk = best_walk(file);
        return true;
    }
    for (size_t i = 0; i < CT_COUNT_OF(layouts); i++) {
        if (ct_parse_u64(ct_str(given), &size) && size == layouts[i].frame_size) {
            *walk = walk_as(file, (aspt_layout){layouts[i].frame_size, layouts[i].word_size, true});
            return true;
        }
    }
    return ct_scope_fail(importer->scope, CT_ERR_ARGUMENT, 0,
                         FRAME_SIZE_SETTING " must be 16, 24 or 40, or from a 32-bit device 8, 12 "
                                            "or 20, not '%s'",
                         given);
}

/* Fails or warns if the walk did not end cleanly, and returns whether the import goes on. A record
 * that makes no sense might mean that the guessed layout is wrong. So the samples before it are
 * kept only if the user gave the layout. */
static bool report_ending(const ct_importer *importer, const aspt_walk *walk, size_t file_size)
{
    bool has_samples = walk->samples > 0;
    bool is_cut = walk->end == CUT;
    if (walk->end == NONSENSE && (!walk->layout.is_given || !has_samples)) {
        return ct_scope_fail(importer->scope, CT_ERR_CORRUPT, walk->size,
                             "the record at byte %zu makes no sense%s%zu%s", walk->size,
                             has_samples ? "; --" FRAME_SIZE_SETTING " " : " with frames of ",
                             walk->layout.frame_size,
                             has_samples ? " reads the samples before it" : " bytes");
    }
    if (is_cut && !has_samples) {
        return ct_scope_fail(importer->scope, CT_ERR_TRUNCATED, file_size,
                             "the profile is cut short at byte %zu, before any whole sample",
                             file_size);
    }
    if (walk->rival_frame_size != 0 && has_samples) {
        ct_warn(&importer->warnings, CT_ERR_FORMAT, 0,
                "frames were read as %zu bytes, but %zu fit as well; --" FRAME_SIZE_SETTING
                " decides",
                walk->layout.frame_size, walk->rival_frame_size);
    }
    return walk->end == CLEAN_END ||
           ct_importer_report_damage(importer, is_cut ? CT_ERR_TRUNCATED : CT_ERR_CORRUPT,
                                     is_cut ? file_size : walk->size,
                                     "the record at byte %zu is %s; whole samples before it: %zu",
                                     walk->size, is_cut ? "cut short" : "damaged", walk->samples);
}

/* ---- Counting the stacks --------------------------------------------------------------------- */

/* The samples of one thread that have the same frames. */
typedef struct counted_stack {
    const uint8_t *frames; /* of the first sample, in the file */
    size_t offset;
    uint32_t depth;
    uint32_t thread;
    uint64_t counts[CT_ARK_STATUS_COUNT];
} counted_stack;

typedef struct aspt_module {
    ct_string path;
    uint32_t checksum;
    ct_name file_name;
    bool was_sought; /* its file is looked for when a frame first needs it */
    ct_abc abc;      /* has no bytes if the file was not found */
} aspt_module;

typedef struct aspt_reader {
    const ct_importer *importer;
    aspt_layout layout;
    uint64_t seed;
    CT_ARRAY(counted_stack) stacks;
    ct_map stack_by_hash;
    CT_ARRAY(aspt_module) modules;
    ct_map module_by_key;
    ct_map module_by_file;      /* those that were found, by checksum and file name */
    CT_ARRAY(ct_frame) methods; /* the name and category of each */
    ct_map method_by_frame;     /* by a module's key and a method's offset */
    ct_buffer text;             /* for putting a name together */
    ct_name module_key;         /* these two are the keys of a node's args */
    ct_name method_key;
    ct_incidents unannounced; /* methods whose module has no record in the file */
    ct_incidents unlisted;    /* methods that are not in their module's .abc file */
} aspt_reader;

static bool has_frames_of(const aspt_layout *layout, const counted_stack *stack,
                          const aspt_record *sample)
{
    bool is_same = stack->depth == sample->depth;
    for (size_t i = 0; i < sample->depth && is_same; i++) {
        aspt_frame ours = frame_at(layout, stack->frames, i);
        aspt_frame theirs = frame_at(layout, sample->frames, i);
        is_same = ours.method == theirs.method && ours.key == theirs.key;
    }
    return is_same;
}

/* Adds a sample to the count of its stack. Most samples repeat an earlier stack, and then cost one
 * search of a map, where recording them directly would cost two for each frame. If a different
 * stack has the same hash, the loop tries hash + 1, and so on. */
static bool count_sample(aspt_reader *reader, const aspt_record *sample)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < sample->depth; i++) {
        aspt_frame frame = frame_at(&reader->layout, sample->frames, i);
        hash += ct_hash_pair(frame.method, frame.key, reader->seed + i);
    }
    counted_stack *stack = NULL;
    do {
        stack = CT_FIND_OR_ADD(reader->importer->heap, &reader->stacks, &reader->stack_by_hash,
                               hash++, sample->thread);
        if (!stack) {
            return false;
        }
        if (!stack->frames) { /* CT_FIND_OR_ADD() has added it, as zeros */
            *stack = (counted_stack){
                sample->frames, sample->offset, (uint32_t)sample->depth, sample->thread, {0}};
        }
    } while (!has_frames_of(&reader->layout, stack, sample));
    stack->counts[sample->status]++;
    return true;
}

/* Lists a module's record in the tree's metadata. If several records have one key, the frames with
 * that key belong to the first. */
static bool add_module(aspt_reader *reader, const aspt_record *record)
{
    const ct_importer *importer = reader->importer;
    ct_number_text checksum = ct_decimal_text(ct_sum_of(record->checksum), 0);
    ct_string line = ct_join_texts(&reader->text, ct_str(checksum.text), " ", record->path);
    ct_builder_add_metadata(importer->builder, CT_ARK_MODULE, ct_string_value(line));
    ct_builder_add_metadata(importer->builder, CT_ARK_MODULE_KEY, ct_u64_value(record->key));
    aspt_module *module =
        CT_FIND_OR_ADD(importer->heap, &reader->modules, &reader->module_by_key, record->key, 0);
    if (module && !module->path.data) {
        ct_string file_name;
        /* The loop leaves what follows the last slash in `file_name`. */
        for (ct_string rest = record->path; ct_take_until(&rest, '/', &file_name);) {
        }
        *module = (aspt_module){.path = record->path, .checksum = record->checksum};
        module->file_name = ct_shared_name(importer->builder, file_name);
    }
    return module != NULL;
}

/* ---- Naming and recording -------------------------------------------------------------------- */

/* Gives the module with that key, or NULL if the profile has no record of it. The first call for a
 * module loads its .abc file. One file may come under many keys, and is loaded only once. */
static const aspt_module *module_with_key(aspt_reader *reader, uint64_t key)
{
    size_t position = ct_map_get(&reader->module_by_key, key, 0);
    aspt_module *module = position == CT_MAP_ABSENT ? NULL : &reader->modules.items[position];
    if (!module || module->was_sought) {
        return module;
    }
    module->was_sought = true;
    size_t twin = ct_map_get(&reader->module_by_file, module->checksum, module->file_name);
    module->abc = twin != CT_MAP_ABSENT
                      ? reader->modules.items[twin].abc
                      : ct_ark_find_module(reader->importer, module->path, module->checksum);
    if (module->abc.bytes.size > 0) {
        ct_map_set(reader->importer->heap, &reader->module_by_file, module->checksum,
                   module->file_name, position);
    }
    return module;
}

/* Gives the name, such as "Class::method", and the category of a frame's node. `offset` is where
 * the sample is in the file, for a warning. */
static ct_frame name_method(aspt_reader *reader, aspt_frame raw, size_t offset)
{
    ct_builder *builder = reader->importer->builder;
    ct_frame frame = {0};
    if (raw.key == BRIDGE_KEY) {
        frame.name = ct_shared_name(builder, ct_str(CT_ARK_SYSTEM_FRAME));
        frame.category = ct_shared_name(builder, ct_str("system"));
        return frame;
    }
    const aspt_module *module = raw.key == EXTERNAL_KEY ? NULL : module_with_key(reader, raw.key);
    if (module) {
        frame.category = module->file_name;
    } else if (raw.key == EXTERNAL_KEY) {
        frame.category = ct_shared_name(builder, ct_str("external"));
    } else {
        ct_note_incident(&reader->unannounced, 0, offset);
    }
    ct_number_text number = ct_decimal_text(ct_sum_of(raw.method), 0);
    ct_string owner;
    ct_string name;
    if (!module || module->abc.bytes.size == 0) {
        name = ct_join_texts(&reader->text, ct_str("__unknown_module"), "::", ct_str(number.text));
    } else if (ct_abc_find_method(&module->abc, raw.method, &owner, &name)) {
        name = ct_join_texts(&reader->text, owner, "::", name);
    } else {
        ct_note_incident(&reader->unlisted, 0, offset);
        name = ct_join_texts(&reader->text, module->path, "::__unknown_", ct_str(number.text));
    }
    frame.name = ct_shared_name(builder, name);
    return frame;
}

/* Returns the path that extends `parent` by a method, or 0 after a failure. ct_child_path() merges
 * children of one name unless their `variant` differs. Overloads share a name and must stay apart,
 * so the variant is the method's index in `methods`. */
static uint32_t child_for(aspt_reader *reader, ct_recorder *recorder, uint32_t parent,
                          aspt_frame raw, size_t offset)
{
    ct_frame *method = CT_FIND_OR_ADD(reader->importer->heap, &reader->methods,
                                      &reader->method_by_frame, raw.key, raw.method);
    if (!method) {
        return 0;
    }
    if (method->name == CT_NAME_EMPTY) {
        *method = name_method(reader, raw, offset);
    }
    uint32_t known_paths = recorder->node_count;
    uint32_t variant = (uint32_t)(method - reader->methods.items);
    uint32_t path = ct_child_path(recorder, parent, *method, variant);
    /* Paths are numbered as they are added, so this one is new and has no args yet. */
    if (path > known_paths) {
        ct_append_path_arg(recorder, path, (ct_raw_arg){reader->module_key, CT_U64, raw.key});
        ct_append_path_arg(recorder, path, (ct_raw_arg){reader->method_key, CT_U64, raw.method});
    }
    return path;
}

static bool record_stack(aspt_reader *reader, const counted_stack *stack)
{
    const ct_importer *importer = reader->importer;
    ct_recorder *recorder =
        ct_builder_recorder(importer->builder, (ct_thread_key){.tid = stack->thread});
    uint32_t path = 0;
    for (size_t i = stack->depth; recorder && i-- > 0;) {
        aspt_frame raw = frame_at(&reader->layout, stack->frames, i);
        path = child_for(reader, recorder, path, raw, stack->offset);
    }
    if (stack->depth == 0) {
        ct_frame none = {.name = ct_intern(recorder, ct_str(CT_NO_STACK))};
        path = ct_child_path(recorder, 0, none, 0);
    }
    for (size_t i = 0; i < CT_ARK_STATUS_COUNT; i++) {
        ct_add_self_weight(recorder, path, stack->counts[i]);
        if (i != CT_ARK_UNSET && stack->counts[i] > 0) {
            ct_name key = ct_intern(recorder, ct_str(ct_ark_status_name(i)));
            ct_append_path_arg(recorder, path, (ct_raw_arg){key, CT_U64, stack->counts[i]});
        }
    }
    return ct_importer_is_ok(importer);
}

static void record_profile(const ct_importer *importer, ct_cursor file, aspt_layout layout)
{
    aspt_reader reader = {importer, layout, ct_hash_seed(importer), .text.heap = importer->heap};
    ct_ark_set_measure(importer);
    reader.module_key = ct_shared_name(importer->builder, ct_str(CT_ARK_MODULE_KEY));
    reader.method_key = ct_shared_name(importer->builder, ct_str(CT_ARK_METHOD_OFFSET));
    ct_builder_add_metadata(importer->builder, "frame_size", ct_u64_value(layout.frame_size));
    bool is_ok = true;
    aspt_record record;
    for (aspt_step step; is_ok && (step = take_record(&file, &layout, &record)) < CLEAN_END;) {
        is_ok = step == MODULE ? add_module(&reader, &record) : count_sample(&reader, &record);
    }
    ct_map_free(&reader.stack_by_hash);
    for (size_t i = 0; is_ok && i < reader.stacks.count; i++) {
        is_ok = record_stack(&reader, &reader.stacks.items[i]);
    }
    ct_importer_mention(importer, &reader.unannounced, "found no name for",
                        "method whose module is never announced",
                        "methods whose module is never announced");
    ct_importer_mention(importer, &reader.unlisted, "found no name for",
                        "method that its module does not list",
                        "methods that their module does not list");
}

static void read_aspt(ct_importer *importer)
{
    ct_string file;
    aspt_walk walk = {0};
    if (ct_importer_read_all(importer, &file) && find_layout(importer, file, &walk) &&
        report_ending(importer, &walk, file.size)) {
        record_profile(importer, ct_cursor_over(file.data, walk.size), walk.layout);
    }
    /* The caller refuses a tree with no calls unless this is set. */
    importer->may_be_empty = walk.end == CLEAN_END;
}

/* Says whether the first bytes of an input, its `head`, are an .aspt file's. There is no magic
 * number, so they must parse as records. Less evidence is enough if the file's name ends in
 * ".aspt". */
static ct_status probe_aspt(ct_importer *importer)
{
    aspt_walk walk = best_walk(importer->head);
    bool has_extension = ct_string_ends_with(ct_str(importer->path), ct_str(".aspt"));
    size_t records = walk.modules + walk.samples;
    size_t needed = walk.end == NONSENSE && !has_extension ? CONVINCING_RECORDS : 1;
    return records >= needed || (has_extension && walk.end == CUT) ? CT_OK : CT_ERR_FORMAT;
}

static const ct_setting_info settings[] = {
    {CT_ARK_MODULE_DIR, "DIR", "aspt: also look for .abc modules here; may be repeated", false},
    {FRAME_SIZE_SETTING, "N", "aspt: the bytes of a frame (default: found from the content)",
     false},
};

const ct_format_row ct_aspt_format = {
    .about = {"aspt", "an Ark sampler profile", "", .can_import = true, .settings = settings,
              CT_COUNT_OF(settings)},
    .probe = probe_aspt,
    .read = read_aspt,
    .is_stream = true, /* damaged gzip data ends the input with a warning */
};
