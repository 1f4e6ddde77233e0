#include "convert/formats/ark/ark.h"
#include "core/base/compiler.h"

static const ct_setting_info aspt_settings[] = {
    {CT_ARK_MODULE_DIR, "DIR", "aspt: also look for .abc modules here; may be repeated", false},
    {CT_ARK_FRAME_SIZE, "N", "aspt: the bytes of a frame (default: found from the content)", false},
};

static const ct_setting_info line_settings[] = {
    {CT_ARK_THREADS, "MODE", "ark: threads are tagged (default), merged, or in files", true},
    {"ark-status", NULL, "ark: keep active and suspended samples apart", true},
    {"ark-system-frames", NULL, "ark: show the frames between interpreted and native code", true},
};

const ct_format_row ct_aspt_format = {
    .about = {"aspt", "an Ark sampler profile", "", true, false, aspt_settings,
              CT_COUNT_OF(aspt_settings)},
    .probe = ct_aspt_probe,
    .read = ct_aspt_read,
    .is_stream = true,
};

const ct_format_row ct_ark_format = {
    .about = {"ark", "the folded lines of Ark's converter", "", true, true, line_settings,
              CT_COUNT_OF(line_settings)},
    .probe = ct_ark_probe_lines,
    .read = ct_ark_read_lines,
    .is_text = true,
    .is_stream = true,
    .prepare = ct_ark_prepare_lines,
    .write = ct_ark_write_lines,
    .save = ct_ark_save_lines,
};

const ct_format_row ct_ark_modules_format = {
    .about = {"ark-modules", "the modules of an Ark sampler profile", "", false, true, NULL, 0},
    .write = ct_ark_write_modules,
};
