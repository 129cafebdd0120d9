// A custom rule's spec is an entry's, with extents, and perhaps "Pure" at the end.
#ifndef API_SPEC_RULE_SPEC_H
#define API_SPEC_RULE_SPEC_H

#include "ad/extensions/rules/rule.h"
#include "api/spec/prototype.h"

// Fills in what the spec says of the rule.
void rule_spec_parse(pool *, const char *text, prototype function, ad_rule *);

#endif
