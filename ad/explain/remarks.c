// Collects remarks, and hands them over in the order of the source.
#include "ad/explain/explain.h"

#include <llvm-c/DebugInfo.h>
#include <stdlib.h>
#include <string.h>

typedef struct ad_remark {
  ad_source_line place;
  adjit_topic topic;
  const char *subject, *reason;
  size_t bytes, serial;
} remark;

static bool is_library_file(const char *file) {
  return strstr(file, "/include/c++/") || strstr(file, "/lib/clang/") ||
         strstr(file, "/usr/include/") == file || strstr(file, "/rustc/") == file;
}

static const char *file_of(pool *p, LLVMMetadataRef location) {
  LLVMMetadataRef file = LLVMDIScopeGetFile(LLVMDILocationGetScope(location));
  unsigned length = 0, folder_length = 0;
  const char *name = file ? LLVMDIFileGetFilename(file, &length) : NULL;
  if (!length) return "";
  const char *folder = LLVMDIFileGetDirectory(file, &folder_length);
  if (*name == '/' || !folder_length) return pool_format(p, "%.*s", (int)length, name);
  return pool_format(p, "%.*s/%.*s", (int)folder_length, folder, (int)length, name);
}

ad_source_line ad_source_line_of(pool *p, LLVMValueRef instruction) {
  ad_source_line found = {.file = ""};
  if (!instruction || !LLVMIsAInstruction(instruction)) return found;
  for (LLVMMetadataRef at = LLVMInstructionGetDebugLoc(instruction); at; at = LLVMDILocationGetInlinedAt(at))
    if (found.line && !is_library_file(found.file))
      found.depth++;
    else if (LLVMDILocationGetLine(at))
      found = (ad_source_line){file_of(p, at), LLVMDILocationGetLine(at), 0};
  return found;
}

// LLVM drops the line of what it lifts out of a loop, so take that of its use.
static ad_source_line line_near(pool *p, LLVMValueRef value) {
  enum { MAX_STEPS = 8 };
  ad_source_line found = ad_source_line_of(p, value);
  for (int i = 0;
       i < MAX_STEPS && !found.line && value && LLVMIsAInstruction(value) && LLVMGetFirstUse(value); i++)
    found = ad_source_line_of(p, value = LLVMGetUser(LLVMGetFirstUse(value)));
  return found;
}

void ad_start_explanation(pool *p, ad_explanation *e, LLVMValueRef function) {
  for (unsigned i = 0; e && i < LLVMCountParams(function); i++)
    VEC_PUSH(p, e->parameters, pool_format(p, "%s", value_name(LLVMGetParam(function, i))));
}

void ad_remark(ad_context *ad, LLVMValueRef where, adjit_topic topic, const char *subject, const char *reason,
               size_t bytes) {
  ad_explanation *e = ad->request->explanation;
  VEC_PUSH(ad->pool, e->remarks,
           ((remark){.place = line_near(ad->pool, where),
                     .topic = topic,
                     .subject = subject,
                     .reason = reason ? reason : "",
                     .bytes = bytes,
                     .serial = e->remarks.count}));
}

static int order_of(size_t a, size_t b) { return (a > b) - (a < b); }

static int compare_groups(const remark *a, const remark *b) {
  int order = order_of(!a->place.line, !b->place.line);
  if (!order) order = strcmp(a->place.file, b->place.file);
  if (!order) order = order_of(a->place.line, b->place.line);
  if (!order) order = order_of(a->topic, b->topic);
  return order ? order : strcmp(a->reason, b->reason);
}

static int compare(const void *first, const void *second) {
  const remark *a = first, *b = second;
  const int order = compare_groups(a, b);
  return order ? order : order_of(a->serial, b->serial);
}

static bool is_nest(const remark *r) { return strncmp(r->subject, "in the ", strlen("in the ")) == 0; }

static adjit_remark merge(pool *p, const remark *group, size_t count) {
  adjit_remark merged = {group->place.file, group->place.line, group->topic, 0, "", count};
  const char *separator = group->topic == ADJIT_TOPIC_LOOP && !is_nest(group) ? "; another is " : ", ";
  VEC(const char *) subjects = {0};
  for (size_t i = 0; i < count; i++) {
    merged.bytes += group[i].bytes;
    bool known = false;
    VEC_EACH (subject, subjects) known |= strcmp(subject, group[i].subject) == 0;
    if (known) continue;
    merged.text = pool_format(p, "%s%s%s", merged.text, subjects.count ? separator : "", group[i].subject);
    VEC_PUSH(p, subjects, group[i].subject);
  }
  if (*group->reason) merged.text = pool_format(p, "%s: %s", merged.text, group->reason);
  return merged;
}

static const char *put(char **end, const char *text) {
  char *start = *end;
  *end = stpcpy(*end, text) + 1;
  error_make_printable(start, "");
  return start;
}

void ad_finish_explanation(pool *p, ad_explanation *e) {
  if (!e) return;
  const remark *all = e->remarks.at;
  if (e->remarks.count) qsort(e->remarks.at, e->remarks.count, sizeof *all, compare);
  VEC(adjit_remark) merged = {0};
  for (size_t first = 0, end = 0; first < e->remarks.count; first = end) {
    while (end < e->remarks.count && !compare_groups(&all[first], &all[end])) end++;
    VEC_PUSH(p, merged, merge(p, &all[first], end - first));
  }
  size_t size = 1;
  VEC_EACH (r, merged) size += sizeof r + strlen(r.file) + strlen(r.text) + 2;
  e->packed = pool_require(p, malloc(size));
  char *end = (char *)(e->packed + merged.count);
  VEC_EACH (r, merged) {
    r.file = put(&end, r.file);
    r.text = put(&end, r.text);
    e->packed[e->count++] = r;
  }
}
