// The command's readers of arrays, on files as people save them.
#include "api/cli/readers/readers.h"
#include "tests/support/support.h"

#include <stdio.h>
#include <stdlib.h>

static const element real = {ADJIT_KIND_DOUBLE, 0}, integer = {ADJIT_KIND_INTEGER, 32};

// The numbers with blanks between them, or else the message.
static const char *shown(bool read, array a) {
  enum { ROOM = 512 };
  char *text = zeros(ROOM, 1);
  if (!read) snprintf(text, ROOM, "%s", a.error);
  for (size_t i = 0; i < a.count; i++)
    snprintf(text + strlen(text), ROOM - strlen(text), "%s%.12Lg", i ? " " : "", a.values[i]);
  free(a.values);
  return text;
}

static const char *table_with(const char *bytes, size_t size, element e, table_hints hints) {
  array a;
  bool read = read_table(bytes, size, e, hints, &a);
  return shown(read, a);
}

static const char *table(const char *text, const char *columns, char decimal) {
  return table_with(text, strlen(text), real, (table_hints){.columns = columns, .decimal = decimal});
}

TEST(every_spelling_of_a_table_gives_the_same_numbers) {
  static const char *const spellings[] = {
      "1.5,-2\n3,40\n",
      "1.5,-2\r\n3,40",
      "1.5,-2\r3,40\r",
      "\xef\xbb\xbfx,y\n1.5,-2\n3,40\n",
      "\n\nx,y\n\n1.5, -2\n \n3 ,40\n,\n\n",
      "Results; first run\n\nx,y\nm,s\n1.5,-2\n3,40\n",
      "x;y\n1,5;-2\n3;40\n",
      "sep=;\n1.5;-2;\n3;40;\n",
      "\"x, in m\",\"y\n\"\"raw\"\"\"\n\"1,5\",\"-2\"\n\"3\",\"40\"\n",
      "1,5\t\t-2\n3\t\t40\n",
      "# x y\n  1.500000e+00   -2.000000e+00\n # it's \"fine\n  3.000000e+00 \t 4.000000e+01\n",
      "1,5 -2\n3 40\n",
      " 1.5D+00 -2.0d0\n +3. 4E1\n",
      "1.5|\u22122\n3|\u00a040\n\x1a",
      "value\n1.5\n-2\n3\n40\n",
      "Title\n\"\"\nvalue\n1.5\n-2\n3\n40\n",
      "1.5,\n-2,\n3,\n40\n",
      "1.5 -2 3 40",
      "\xef\xbc\x91\xef\xbc\x8e\xef\xbc\x95\n-2\n3\n40",
      "x,y\n-,m\n1.5,-2\n3,40",
      "[[1.5, -2],\n [3, 40]]\n",
      ",0,1\n0,1.5,-2\n1,3,40\n",
      "\"\",\"x\",\"y\"\n\"1\",1.5,-2\n\"2\",3,40\n"};
  for (size_t i = 0; i < COUNT(spellings); i++)
    assert_string_equal(table(spellings[i], NULL, 0), "1.5 -2 3 40");
  static const char little[] = "\xff\xfe\xb5\0\r\0\n\0\x12\x22\x32\0", big[] = "\xfe\xff\0\x31\0\t\0\x32";
  assert_string_equal(table_with(little, sizeof little - 1, real, (table_hints){.columns = "\xc2\xb5"}),
                      "-2");
  assert_string_equal(table_with(big, sizeof big - 1, real, (table_hints){0}), "1 2");
}

// Windows-1252's dash would otherwise make a title of the first row.
TEST(bytes_in_another_encoding_are_refused_with_their_line) {
  assert_contains(table("\x96"
                        "1 2\n3 4\n",
                        NULL, 0),
                  "line 1 is not text in UTF-8");
  assert_contains(table("1\r2\r\xb0"
                        "3\r",
                        NULL, 0),
                  "line 3 is not text in UTF-8");
}

TEST(columns_are_chosen_by_name_or_number) {
  static const char prices[] = "date,Price,note,n\n2024-01-01,2.5,\"a, b\",1\n2024-01-02,3.5,,2\n";
  assert_string_equal(table(prices, "price", 0), "2.5 3.5");
  assert_string_equal(table(prices, "4,Price", 0), "1 2.5 2 3.5");
  assert_string_equal(table("# t y\n0 1\n2 3\n", "y", 0), "1 3");
  assert_contains(table(prices, NULL, 0), "line 2: '2024-01-01' is not a number; to take some columns");
  assert_contains(table(prices, "cost", 0), "no column 'cost'");
  assert_contains(table(prices, "5", 0), "from 1 to 4");
  assert_contains(table("a,a\n1,2\n", "a", 0), "several columns 'a'");
}

TEST(an_ambiguous_or_broken_table_is_refused_with_its_line) {
  static const char *const cases[][2] = {
      {"x\n3\n1,5\n2,25\n", "line 3: '1,5' may be two numbers or one"},
      {"x\ty\n1,234\t5\n", "line 2: the comma in '1,234' may mark decimals or thousands"},
      {"1,5;2\n2.5;3\n", "line 1 has '1,5', but line 2 has '2.5'"},
      {"1.234,5;2\n", "line 1: '1.234,5' is not a number"},
      {"1.5,2,3\n4,5\n", "line 2 has 2 cells, but the table has 3 columns"},
      {"a,b\n1,2\n1,5,3\n", "line 3 has 3 cells, but the header on line 1 names 2"},
      {"\"a\" \"b\"\n\"1\" 2 3\n", "line 2 has 3 cells, but the header"},
      {"a,b\n1,\n2,3\n", "line 2: column 2 is empty"},
      {"a,b\n1,\n2,\n", "line 2: column 2 is empty"},
      {"1.5x\n2\n", "line 1: '1.5x' is not a number"},
      {"NA\n2\n", "line 1: 'NA' is not a number"},
      {"1\n#DIV/0!\n2\n", "line 2: '#DIV/0!' is not a number"},
      {"\"a\nb\"\n1\nTotal\n", "line 4: 'Total' is not a number"},
      {"1\n1e999\n", "line 2: '1e999' is out of range"},
      {"#REF!\n2\n", "line 1: '#REF!' is not a number"},
      {"x\n\"\"\n2\n", "line 2: column 1 is empty"},
      {"a,b\n", "holds no numbers"},
      {"", "holds no numbers"}};
  for (size_t i = 0; i < COUNT(cases); i++) assert_contains(table(cases[i][0], NULL, 0), cases[i][1]);
  assert_contains(table_with("PK\3\4\0", 5, real, (table_hints){0}), "archive");
}

static const char *table_as(const char *text, const char *columns, first_row first) {
  return table_with(text, strlen(text), real, (table_hints){columns, 0, first});
}

TEST(a_header_of_numbers_is_neither_read_nor_dropped_unless_the_user_says_which) {
  static const char *const cases[][2] = {{"0,1\n1.5,-2.0\n3.0,40.0\n", "0 1"},
                                         {"0\n1.5\n-2.0\n3.0\n40.0\n", "0"},
                                         {"A title\n0;1\n1,5;-2\n3;40\n", "0 1"},
                                         {"2020,2021\n1.5,-2.0\n3.0,40.0\n", "2020 2021"},
                                         {"7 2\n1.5e+00 -2.0e+00\n3.0e+00 4.0e+01\n", "7 2"},
                                         {"\"7\",\"5\"\n1.5,-2\n3,40\n", "7 5"}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    assert_contains(table(cases[i][0], NULL, 0), "may be data, or a header of numbers");
    assert_string_equal(table_as(cases[i][0], NULL, FIRST_ROW_HEADER), "1.5 -2 3 40");
    assert_string_equal(table_as(cases[i][0], NULL, FIRST_ROW_DATA), format("%s 1.5 -2 3 40", cases[i][1]));
  }
  assert_contains(table(",2020,2021\n0,1.5,-2\n", "2,3", 0), "line 1: ',2020,2021' may be data");
  assert_string_equal(table_as(",2020,2021\n0,1.5,-2\n", NULL, FIRST_ROW_HEADER), "1.5 -2");
  assert_contains(table("a,0,1\nb,2,3\n", "2,3", 0), "may be data");
  assert_string_equal(table_as("x,y\n1.5,-2\n", NULL, FIRST_ROW_HEADER), "1.5 -2");
  static const char *const data[] = {"x,y\n0,1\n2,3\n", "[[0, 1],\n [2, 3]]", "0,1,2,3\n"};
  for (size_t i = 0; i < COUNT(data); i++) assert_string_equal(table(data[i], NULL, 0), "0 1 2 3");
}

TEST(an_index_is_left_out_if_it_has_no_name_and_is_otherwise_in_doubt) {
  static const char *const unnamed[] = {",0\n0,1.5\n1,-2\n2,3\n3,40\n", ",,x,y\n0,0,1.5,-2\n0,1,3,40\n",
                                        ",Unnamed: 0,x,y\n0,0,1.5,-2\n1,1,3,40\n",
                                        ",p,p\n,x,y\nt,,\n0,1.5,-2\n1,3,40\n", "t,x\n,m\n1.5,-2\n3,40\n"};
  for (size_t i = 0; i < COUNT(unnamed); i++) assert_string_equal(table(unnamed[i], NULL, 0), "1.5 -2 3 40");
  static const char *const named[] = {"idx,x,y\n0,1.5,-2\n1,3,40\n", "t,0,1\n5,1.5,-2\n9,3,40\n",
                                      "index,x,y\n5,1.5,-2\n9,3,40\n", "V1 V2\n1 1.5 -2\n2 3 40\n",
                                      "\"V1\" \"V2\"\n\"a\" 1.5 -2\n\"b\" 3 40\n"};
  for (size_t i = 0; i < COUNT(named); i++) {
    assert_contains(table(named[i], NULL, 0), "write FILE:2-");
    assert_string_equal(table(named[i], "2-", 0), "1.5 -2 3 40");
  }
  assert_string_equal(table(named[0], "3,1-2", 0), "-2 0 1.5 40 1 3");
  assert_contains(table(named[0], "2-4", 0), "no column '2-4'");
}

TEST(times_that_start_at_zero_are_data) {
  assert_string_equal(table("t,y\n0,1.5\n1,2.5\n", NULL, 0), "0 1.5 1 2.5");
  assert_string_equal(table("0\n0.5\n1\n1.5\n", NULL, 0), "0 0.5 1 1.5");
}

TEST(a_decimal_mark_settles_the_doubt) {
  assert_string_equal(table("1,5\n2,25\n", NULL, ','), "1.5 2.25");
  assert_string_equal(table("1,5\n2,25\n", NULL, '.'), "1 5 2 25");
  assert_string_equal(table("1,234\t5\n", NULL, ','), "1.234 5");
  assert_contains(table("1,234\t5\n", NULL, '.'), "line 1: '1,234' doesn't have '.'");
}

TEST(integers_must_be_whole_and_fit) {
  assert_string_equal(table_with("1,5\n2.0e0,-7", 12, integer, (table_hints){0}), "1 5 2 -7");
  assert_contains(table_with("1\n2.5", 5, integer, (table_hints){0}), "line 2: '2.5' is not an integer");
  assert_contains(table_with("4294967296", 10, integer, (table_hints){0}), "out of range");
}

static size_t make_npy(char *file, const char *type, const char *order, const char *shape, const void *data,
                       size_t size) {
  int length = sprintf(file + 10, "{'descr': %s, 'fortran_order': %s, 'shape': %s, } \n", type, order, shape);
  memcpy(file, (char[]){'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, (char)length, 0}, 10);
  memcpy(file + 10 + length, data, size);
  return 10 + (size_t)length + size;
}

static const char *npy(element e, const char *type, const char *order, const char *shape, const void *data,
                       size_t size) {
  char file[256];
  array a;
  bool read = read_npy(file, make_npy(file, type, order, shape, data, size), e, &a);
  return shown(read, a);
}

TEST(npy_files_are_converted_and_read_row_by_row) {
  static const double doubles[] = {1, 2, 3, 4, 5, 6.5};
  assert_string_equal(npy(real, "'<f8'", "False", "(2, 3)", doubles, 48), "1 2 3 4 5 6.5");
  assert_string_equal(npy(real, "'<f8'", "True", "(2, 3)", doubles, 48), "1 3 5 2 4 6.5");
  assert_string_equal(npy(real, "'<c16'", "True", "(3,)", doubles, 48), "1 2 3 4 5 6.5");
  assert_string_equal(npy(real, "'<f8'", "False", "()", doubles, 8), "1");
  assert_string_equal(npy(real, "'<f8'", "True", "(0, 3)", doubles, 0), "");
  assert_string_equal(npy(real, "'>f4'", "False", "(1,)", "\xbf\xc0\0\0", 4), "-1.5");
  assert_string_equal(npy(real, "'<f2'", "False", "(1,)", "\0\xbe", 2), "-1.5");
  assert_string_equal(npy(integer, "'<i8'", "False", "(2,)", (int64_t[]){-3, 7}, 16), "-3 7");
  assert_string_equal(npy(integer, "'|u1'", "False", "(1,)", "\xff", 1), "255");
  assert_contains(npy(integer, "'<f8'", "False", "(6,)", doubles, 48), "element 5, 6.5, is not an integer");
  assert_contains(npy(real, "'<f8'", "False", "(6,)", doubles, 40), "promises 6 elements");
  assert_contains(npy(real, "'|O'", "False", "(1,)", doubles, 8), "type '|O'");
  assert_contains(npy(real, "'<f8'", "False", "(4294967296, 4294967296)", doubles, 0), "damaged");
}

// Each copy has its exact size, so that the sanitiser sees a read past its end.
static void read_every_damaged_copy(const char *bytes, size_t size) {
  static const char replacements[] = "\0\n\",;\t #9(\xff";
  for (size_t length = 1; length <= size; length++)
    for (size_t i = 0; i < 2 * sizeof replacements; i++) {
      size_t kept = i % 2 ? length : size;
      char *copy = malloc(kept);
      assert_non_null(copy);
      memcpy(copy, bytes, kept);
      copy[length - 1] = replacements[i / 2];
      array a;
      bool read = is_npy(copy, kept) ? read_npy(copy, kept, real, &a)
                                     : read_table(copy, kept, real, (table_hints){0}, &a);
      assert_true(read ? a.values && a.count <= kept : !a.values && *a.error);
      free(a.values);
      free(copy);
    }
}

TEST(damaged_files_are_read_or_refused) {
  static const char text[] = "# note\r\n,\"a \"\"b\"\"\",c\r\n0,\"1,5\",2\r\n1,3,4e1\r\n";
  char file[256];
  read_every_damaged_copy(text, sizeof text - 1);
  read_every_damaged_copy(file, make_npy(file, "'<i2'", "True", "(2, 2)", "abcdefgh", 8));
}
