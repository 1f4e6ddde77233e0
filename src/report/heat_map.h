/* A tally's intervals as one SVG without a script: time across, and groups or names down. */
#ifndef CT_REPORT_HEAT_MAP_H
#define CT_REPORT_HEAT_MAP_H

#include "query/aggregate/partials.h"
#include "report/ranking.h"
#include "report/sheet.h"

/* It has a line for each group if the tally has groups, and else for each name that is `shown`. The
 * colour is the rate of the first sum, or else the self time. It reads the digests' source again.
 */
void ct_draw_heat_map(const ct_sheet *sheet, const ct_ranking *shown, const ct_partials *partials);

#endif
