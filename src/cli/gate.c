#include "cli/gate.h"

#include "cli/console.h"
#include "text/number.h"

#include <stdlib.h>

enum {
    BOTH_METRICS = 0,
    ELAPSED,
    SUMMED
};

static const char *read_percent(const char *value, void *target)
{
    char *end = NULL;
    strtod(value, &end);
    size_t size = strspn(value, "0123456789.");
    bool is_percent = size > 0 && end == value + size && (*end == '\0' || strcmp(end, "%") == 0);
    return is_percent ? cli_read_text(value, target) : "a percentage such as 5 or 2.5";
}

void cli_add_gate_options(cli_parser *parser, cli_gate *check)
{
    check->metric.words = "elapsed or summed";
    cli_add_option(parser, "fail-above", "PERCENT", read_percent, &check->limit,
                   "exit 1 if elapsed or summed time grew by more");
    cli_add_option(parser, "metric", "WHICH", cli_read_choice, &check->metric,
                   "check only elapsed or only summed");
}

/* Says so if the figure grew past the limit. */
static bool fails(const cli_gate *check, const char *figure, ct_sum before, ct_sum after)
{
    double growth = ct_sum_to_double(ct_sum_subtract(after, before));
    if (growth == 0) {
        return false;
    }
    if (ct_sum_is_zero(before)) {
        cli_fail_because("the %s grew from nothing", figure);
        return true;
    }
    double percent = growth * 100 / ct_sum_to_double(before);
    if (percent <= strtod(check->limit, NULL)) {
        return false;
    }
    cli_fail_because("the %s grew by %s%%, which is more than %.*s%%", figure,
                     ct_fixed_text(percent, 2).text, (int)strcspn(check->limit, "%"), check->limit);
    return true;
}

cli_exit cli_judge(const cli_gate *check, const char *const *names, const ct_diff_totals *totals)
{
    if (!check->limit) {
        return CLI_SUCCESS;
    }
    if (!totals->has_calls_before || !totals->has_calls_after) {
        return cli_fail_because("%s has no calls to judge, or none that is selected",
                                names[totals->has_calls_before]);
    }
    const ct_lack *lacks[] = {&totals->lack_before, &totals->lack_after};
    for (size_t i = 0; i < 2; i++) {
        if (lacks[i]->level >= CT_LACK_SALVAGED) {
            return cli_fail_because("%s cannot be judged, as it is not the whole run: %s", names[i],
                                    lacks[i]->reason);
        }
    }
    int metric = check->metric.position;
    if (metric == ELAPSED && !totals->has_elapsed) {
        return cli_fail_because("a profile has no elapsed time; use --metric summed");
    }
    bool is_longer = metric != SUMMED &&
                     fails(check, "elapsed time", totals->elapsed_before, totals->elapsed_after);
    bool is_heavier = metric != ELAPSED && fails(check, totals->has_elapsed ? "summed time" : "sum",
                                                 totals->summed_before, totals->summed_after);
    return is_longer || is_heavier ? CLI_FAILURE : CLI_SUCCESS;
}
