#include "text/quantity.h"

#include "base/units.h"
#include "text/decimal.h"

#include <errno.h>
#include <stdlib.h>

typedef struct quantity {
    ct_decimal amount;
    bool has_unit;
    int exponent; /* of the unit, in seconds */
} quantity;

static bool parse(const char *text, quantity *number)
{
    ct_string digits = {text, strspn(text, "0123456789.")};
    const char *rest = text + digits.size;
    number->has_unit = ct_unit_exponent(ct_str(rest + strspn(rest, " ")), &number->exponent);
    return ct_parse_decimal(digits, &number->amount) && (number->has_unit || *rest == '\0');
}

bool ct_is_quantity(const char *text)
{
    quantity number;
    return parse(text, &number);
}

bool ct_stored_quantity(const char *text, const ct_measure *measure, uint64_t *stored)
{
    quantity number;
    parse(text, &number);
    int tree_exponent = 0;
    if (number.has_unit && !ct_unit_exponent(measure->unit, &tree_exponent)) {
        return false;
    }
    int places = (number.has_unit ? number.exponent - tree_exponent : 0) + (int)measure->scale;
    *stored = ct_decimal_ceiling(number.amount, places);
    return true;
}

bool ct_parse_size(const char *text, uint64_t *size)
{
    static const char suffixes[] = "KMGT";
    char *end = NULL;
    errno = 0;
    unsigned long long number = strtoull(text, &end, 10);
    const char *suffix = *end != '\0' && end[1] == '\0' ? strchr(suffixes, *end) : NULL;
    unsigned shift = suffix ? 10 * (unsigned)(suffix - suffixes + 1) : 0;
    if (text[0] < '1' || text[0] > '9' || errno != 0 || (*end != '\0' && !suffix) ||
        number > UINT64_MAX >> shift) {
        return false;
    }
    *size = number << shift;
    return true;
}
