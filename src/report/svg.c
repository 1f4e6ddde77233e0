#include "report/svg.h"

#include "text/escape.h"

#include <calltree/analyze.h>

#include "core/base/utf8.h"

void ct_begin_svg(ct_writer *out, unsigned width, unsigned height, ct_string style)
{
    ct_write_format(out,
                    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                    "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%u\" height=\"%u\" "
                    "viewBox=\"0 0 %u %u\" font-family=\"monospace\" font-size=\"12\">\n"
                    "<style><![CDATA[\n",
                    width, height, width, height);
    ct_write(out, style.data, style.size);
    ct_write_text(out, "]]></style>\n<rect width=\"100%\" height=\"100%\" fill=\"#fdfcf9\"/>\n");
}

ct_string ct_cut_text(ct_string text, size_t size)
{
    ct_string kept = {text.data, 0};
    for (ct_string rest = text; rest.size > 0; kept.size = text.size - rest.size) {
        ct_utf8_next(&rest);
        if (text.size - rest.size > size) {
            break;
        }
    }
    return kept;
}

void ct_write_svg_lacks(ct_writer *out, const ct_tree *head, const char *lead)
{
    ct_lack lack;
    for (size_t i = 0; ct_tree_lack(head, i, &lack); i++) {
        ct_write_text(out, i == 0 ? lead : "; ");
        ct_write_xml_text(out, ct_str(lack.reason));
    }
}
