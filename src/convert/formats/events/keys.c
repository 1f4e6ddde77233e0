#include "convert/formats/events/event.h"

#include "core/base/hash.h"

/* No text matches it, since its word has a bit that its mask lacks. */
static ct_known_key unmatched_key(ct_key_guesser *guesser)
{
    return (ct_known_key){.words = {1}, .next = {&guesser->odd, &guesser->odd}};
}

void ct_key_guesser_open(ct_key_guesser *guesser, ct_names *names, ct_key_classifier *classify,
                         void *context)
{
    guesser->start = unmatched_key(guesser);
    guesser->odd = unmatched_key(guesser);
    guesser->by_text = (ct_map){.heap = &names->builder->heap};
    guesser->names = names;
    guesser->classify = classify;
    guesser->context = context;
}

void ct_key_guesser_close(ct_key_guesser *guesser)
{
    ct_map_free(&guesser->by_text);
}

static void learn_spelling(ct_known_key *key, ct_string spelling)
{
    uint8_t mask[CT_WINDOW_PADDING] = {0};
    memset(mask, 0xff, spelling.size);
    memcpy(key->spelling, spelling.data, spelling.size);
    key->size = (uint32_t)spelling.size;
    for (size_t i = 0; i < CT_COUNT_OF(key->words); i++) {
        key->words[i] = ct_get_u64((const uint8_t *)key->spelling + 8 * i);
        key->masks[i] = ct_get_u64(mask + 8 * i);
    }
    for (size_t i = 0; i < spelling.size; i++) {
        key->line_breaks += spelling.data[i] == '\n';
    }
}

/* An empty spelling is one that cannot be guessed. */
static ct_known_key *find_key(ct_key_guesser *guesser, ct_string text, ct_string spelling)
{
    uint64_t seed = guesser->names->builder->strings.seed;
    uint64_t hash = ct_hash_string(spelling.size > 0 ? spelling : text, seed);
    size_t found = ct_map_get(&guesser->by_text, hash, spelling.size);
    if (found != CT_MAP_ABSENT) {
        return &guesser->known[found];
    }
    size_t count = guesser->by_text.count;
    ct_known_key *key = &guesser->odd;
    if (count < CT_MOST_GUESSED_KEYS &&
        ct_names_put(guesser->names, &guesser->by_text, hash, spelling.size, count)) {
        key = &guesser->known[count];
        *key = unmatched_key(guesser);
        if (spelling.size > 0) {
            learn_spelling(key, spelling);
        }
    }
    key->use = guesser->classify(guesser->context, text);
    return key;
}

static ct_known_key *scan_key(ct_key_guesser *guesser, ct_json *json)
{
    ct_window *window = &json->window;
    uint64_t offset = ct_window_offset(window);
    uint64_t odd_escapes = json->odd_escapes;
    ct_string text;
    if (!ct_json_key(json, &text)) {
        return NULL;
    }
    window->next += *window->next == ' ';
    size_t size = (size_t)(ct_window_offset(window) - offset);
    bool is_guessable =
        size <= CT_WINDOW_PADDING && window->held && odd_escapes == json->odd_escapes;
    return find_key(guesser, text,
                    is_guessable ? (ct_string){window->next - size, size} : ct_str(""));
}

ct_known_key *ct_read_unguessed_key(ct_key_guesser *guesser, ct_json *json, ct_known_key *previous)
{
    ct_string unused;
    if (*json->window.next == '}' || json->fault != CT_JSON_VALID) {
        (void)ct_json_key(json, &unused);
        return NULL;
    }
    ct_known_key *key = previous->next[1];
    if (ct_key_stands_at(key, json->window.next)) {
        json->window.next += key->size;
        json->line += key->line_breaks;
        json->is_opening = false;
    } else {
        key = scan_key(guesser, json);
    }
    if (key) {
        previous->next[1] = previous->next[0];
        previous->next[0] = key;
    }
    return key;
}
