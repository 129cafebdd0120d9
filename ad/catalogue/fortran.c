// flang's runtime, but for what ad/models/fortran*.c have. Some of these rows serve only those models.
#include "ad/catalogue/catalogue.h"

#define IO "_FortranAio"
#define F "_FortranA"

// clang-format off
#define UNIT(argument) {.medium = RT_UNIT, .count = (argument)}
#define STATEMENT AT(STATEMENT, 1)

const ad_external ad_fortran_rows[] = {
  // A READ or a WRITE begins with a call that returns its handle.
  {IO "BeginInternalArrayListOutput " IO "BeginInternalArrayFormattedOutput", .type = "ptr(ptr, plain*)",
   .owns_text = ARG(1), .opens = AT(DESCRIBED, 1), .to = AT(DESCRIBED, 1)},
  {IO "BeginInternalListOutput " IO "BeginInternalFormattedOutput", .type = "ptr(ptr, i64, plain*)", .writes = ARG(1),
   .opens = SIZED(CHARACTERS, 1, 2), .to = SIZED(CHARACTERS, 1, 2)},
  {IO "BeginInternalArrayListInput " IO "BeginInternalArrayFormattedInput", .type = "ptr(ptr, plain*)",
   .opens = AT(DESCRIBED, 1)},
  {IO "BeginInternalListInput " IO "BeginInternalFormattedInput", .type = "ptr(ptr, i64, plain*)",
   .opens = SIZED(CHARACTERS, 1, 2)},
  {IO "BeginExternalList*put " IO "BeginUnformatted*put", .type = "ptr(i32, ptr, i32)", .opens = UNIT(1)},
  {IO "BeginExternalFormatted*put", .type = "ptr(ptr, i64, ptr, i32, ptr, i32)", .opens = UNIT(4)},
  {IO "BeginInquireIoLength", .type = "ptr(ptr, i32)", .opens = FIXED(CHARACTERS, 0, 0)},
  {IO "BeginClose", .type = "ptr(i32, ptr, i32)", .to = {.medium = RT_CLOSED_UNIT, .count = 1}},
  {IO "BeginOpenUnit " IO "BeginOpenNewUnit " IO "BeginFlush " IO "BeginBackspace " IO "BeginEndfile "
   IO "BeginRewind " IO "BeginWait " IO "BeginWaitAll " IO "BeginInquireUnit " IO "BeginInquireFile",
   .type = "ptr(plain*)"},

  {IO "OutputReal# " IO "OutputComplex# " IO "OutputInteger# " IO "OutputLogical",
   .type = "iN(ptr, any) | iN(ptr, real, real) | iN(ptr, i64, i64)", .from = AT(VALUE, 2), .to = STATEMENT,
   .converts = true},
  {IO "OutputAscii " IO "OutputCharacter", .type = "iN(ptr, ptr, plain*)", .from = SIZED(CHARACTERS, 2, 3),
   .to = STATEMENT},
  {IO "OutputDescriptor " IO "OutputDerivedType", .type = "iN(ptr, ptr, plain*)", .from = AT(DESCRIBED, 2),
   .to = STATEMENT, .converts = true},
  {IO "OutputNamelist", .type = "iN(ptr, ptr)", .from = AT(ANY_MEMORY, 2), .to = STATEMENT, .converts = true},
  {IO "InputReal# " IO "InputComplex#", .type = "iN(ptr, ptr)", .writes_number = ARG(2), .from = STATEMENT,
   .to = AT(OBJECT, 2), .converts = true},
  {IO "InputInteger", .type = "iN(ptr, ptr, i32)", .writes = ARG(2), .from = STATEMENT, .to = SIZED(BYTES, 2, 3)},
  {IO "InputLogical", .type = "iN(ptr, ptr)", .writes = ARG(2)},
  {IO "InputAscii " IO "InputCharacter", .type = "iN(ptr, ptr, i64, plain*)", .writes = ARG(2), .from = STATEMENT,
   .to = SIZED(CHARACTERS, 2, 3)},
  {IO "InputDescriptor " IO "InputDerivedType", AD_UNKNOWN, .type = "iN(ptr, ptr, plain*)", .from = STATEMENT,
   .to = AT(DESCRIBED, 2), .converts = true},
  {IO "InputNamelist", AD_UNKNOWN, .type = "iN(ptr, ptr)", .from = STATEMENT, .to = AT(ANY_MEMORY, 2),
   .converts = true},
  {IO "GetNewUnit " IO "GetSize " IO "GetIoLength " IO "GetIoMsg " IO "GetAsynchronousId", .type = "plain(ptr, plain*)",
   .writes = ARG(2)},
  {IO "InquireCharacter " IO "InquireLogical " IO "InquirePendingId " IO "InquireInteger64", .type = "iN(ptr, plain*)",
   .writes = FROM(3)},
  {IO "Set*", .type = "iN(ptr, ptr, i64) | iN(ptr, i64)", .no_numbers = true},
  {IO "EnableHandlers " IO "EndIoStatement " IO "CheckUnitNumberInRange# " F "Flush " F "PauseStatement "
   F "PauseStatementInt " F "PauseStatementText " F "ProgramStart " F "ProgramEndStatement", .type = "plain(plain*)"},

  {F "ExecuteCommandLine", AD_UNKNOWN, .type = "void(ptr, plain*)", .from = AT(DESCRIBED, 1), .to = AT(PROCESS, 0)},

  // Characters.
  {F "Trim " F "Adjustl " F "Adjustr " F "Repeat", .type = "void(ptr, ptr, plain*)", .owns_text = ARG(1),
   .from = AT(DESCRIBED, 2), .to = AT(DESCRIBED, 1)},
  {F "CharacterMin " F "CharacterMax " F "CharacterConcatenate " F "CharacterConcatenateScalar1 " F "M??valCharacter",
   .type = "void(ptr, ptr, plain*)", .owns_text = ARG(1), .from = AT(ANY_MEMORY, 2), .to = AT(DESCRIBED, 1)},
  {F "Index " F "Scan " F "Verify " F "LenTrim", .type = "void(ptr, ptr, plain*)", .owns_text = ARG(1)},
  {F "Index# " F "Scan# " F "Verify# " F "LenTrim#", .type = "i64(ptr, i64, plain*)"},
  {F "CharacterCompareScalar " F "CharacterCompareScalar#", .type = "i32(ptr, ptr, plain*)"},

  // Arrays, to integers and logicals.
  {F "M??loc " F "M??locDim " F "M??locCharacter " F "M??locInteger# " F "M??locUnsigned# " F "M??locReal# "
   F "Findloc " F "FindlocDim " F "AllDim " F "AnyDim " F "CountDim " F "ParityDim " F "Matmul*Logical#Logical#",
   .type = "void(ptr, ptr, plain*)", .owns_text = ARG(1)},
  {F "Shape " F "Lbound " F "Ubound", .type = "void(ptr, ptr, plain*)", .writes = ARG(1)},
  {F "All " F "Any " F "Parity " F "DotProductLogical " F "IsAssumedSize " F "PointerIsAssociatedWith " F "ClassIs "
   F "SameTypeAs " F "ExtendsTypeOf", .type = "iN(ptr, plain*)"},
  {F "Count " F "Size " F "SizeDim " F "LboundDim", .type = "i64(ptr, plain*)"},
  {F "SumInteger# " F "ProductInteger# " F "M??valInteger# " F "DotProductInteger# " F "ModInteger# "
   F "ModuloInteger# " F "Selected*Kind " F "Selected*KindMasked", .type = "plain(plain*) | struct(plain*)"},

  // Functions of a number that are constant between their steps.
  {F "Exponent#_# " F "Ceiling#_# " F "Floor#_# " F "Nint#_# " F "IsNaN# " F "IsFinite#",
   .type = "plain(real) | struct(real)"},
  {F "Spacing# " F "Spacing#By#", .type = "real(real)"},
  {F "CpuTime", .type = "real()"},
  {F "MapException " F "fe*except " F "SupportHalting " F "SystemClockCount " F "SystemClockCountMax "
   F "SystemClockCountRate " F "ArgumentCount " F "RandomInit " F "RandomSeedDefaultPut " F "RandomSeedPut",
   .type = "plain(plain*)", .no_numbers = true},
  {F "?etUnderflowMode " F "Get?ID " F "Get*TypeSize " F "Sleep", .type = "plain(plain*)"},
  {F "GetEnvVariable", .type = "i32(ptr, ptr, ptr, plain*)", .owns_text = ARG(2) | ARG(3) | ARG(5)},
  {F "GetCommand", .type = "i32(ptr, ptr, ptr, plain*)", .owns_text = ARG(1) | ARG(2) | ARG(3)},
  {F "GetCommandArgument", .type = "i32(i32, ptr, ptr, ptr, plain*)", .owns_text = ARG(2) | ARG(3) | ARG(4)},
  {F "GetCwd " F "Hostnm", .type = "i32(ptr, plain*)", .owns_text = ARG(1)},
  {F "DateAndTime", .type = "void(ptr, i64, plain*)", .writes = ARG(1) | ARG(3) | ARG(5), .owns_text = ARG(9)},
  {F "RandomSeedSize " F "RandomSeedGet", .type = "void(ptr, plain*)", .owns_text = ARG(1)},

  {"fortran.length_parameters",
   REFUSED("a derived type has length parameters; give it allocatable components instead")},
  {"fortran.array_finaliser", REFUSED("a final procedure takes an array; make it elemental")},
  {"fortran.defined_assignment",
   REFUSED("a component of an assigned variable has a defined assignment; assign the components one by one")},
  {"fortran.stacked_components", REFUSED("FORALL or WHERE assigns arrays of a derived type; use a DO loop")},
  {"fortran.derived_input", REFUSED("READ fills a derived type; read its components")},
  {"fortran.number_kind", REFUSED("an array intrinsic takes reals whose kind isn't 4 or 8; write the loop")},
  {.names = NULL},
};
// clang-format on
