// flang's runtime, but for what ad/models/fortran*.c have. Some of these rows serve only those models.
#include "ad/catalogue/catalogue.h"

#define IO "_FortranAio"
#define F "_FortranA"

// clang-format off
#define UNIT(argument) {.medium = RT_UNIT, .count = (argument)}
#define STATEMENT AT(STATEMENT, 1)

const ad_external ad_fortran_rows[] = {
  // A READ or a WRITE begins with a call that returns its handle.
  {IO "BeginInternalArrayListOutput " IO "BeginInternalArrayFormattedOutput", .arguments = "r-", .type = "p(p~)",
   .opens = AT(DESCRIBED, 1), .to = AT(DESCRIBED, 1)},
  {IO "BeginInternalListOutput " IO "BeginInternalFormattedOutput", .arguments = "w-", .type = "p(pl~)",
   .opens = SIZED(CHARACTERS, 1, 2), .to = SIZED(CHARACTERS, 1, 2)},
  {IO "BeginInternalArrayListInput " IO "BeginInternalArrayFormattedInput", .type = "p(p~)",
   .opens = AT(DESCRIBED, 1)},
  {IO "BeginInternalListInput " IO "BeginInternalFormattedInput", .type = "p(pl~)", .opens = SIZED(CHARACTERS, 1, 2)},
  {IO "BeginExternalList*put " IO "BeginUnformatted*put", .type = "p(ipi)", .opens = UNIT(1)},
  {IO "BeginExternalFormatted*put", .type = "p(plpipi)", .opens = UNIT(4)},
  {IO "BeginInquireIoLength", .type = "p(pi)", .opens = FIXED(CHARACTERS, 0, 0)},
  {IO "BeginClose", .type = "p(ipi)", .to = {.medium = RT_CLOSED_UNIT, .count = 1}},
  {IO "BeginOpenUnit " IO "BeginOpenNewUnit " IO "BeginFlush " IO "BeginBackspace " IO "BeginEndfile "
   IO "BeginRewind " IO "BeginWait " IO "BeginWaitAll " IO "BeginInquireUnit " IO "BeginInquireFile", .type = "p(~)"},

  {IO "OutputReal# " IO "OutputComplex# " IO "OutputInteger# " IO "OutputLogical", .type = "b(p?) b(pff) b(pll)",
   .from = AT(VALUE, 2), .to = STATEMENT, .converts = true},
  {IO "OutputAscii " IO "OutputCharacter", .type = "b(pp~)", .from = SIZED(CHARACTERS, 2, 3), .to = STATEMENT},
  {IO "OutputDescriptor " IO "OutputDerivedType", .type = "b(pp~)", .from = AT(DESCRIBED, 2), .to = STATEMENT,
   .converts = true},
  {IO "OutputNamelist", .type = "b(pp)", .from = AT(ANY_MEMORY, 2), .to = STATEMENT, .converts = true},
  {IO "InputReal# " IO "InputComplex#", .arguments = "-n", .type = "b(pp)", .from = STATEMENT, .to = AT(OBJECT, 2),
   .converts = true},
  {IO "InputInteger " IO "InputLogical", .arguments = "-w-", .type = "b(pp~)"},
  {IO "InputAscii " IO "InputCharacter", .arguments = "-w-", .type = "b(ppl~)", .from = STATEMENT,
   .to = SIZED(CHARACTERS, 2, 3)},
  {IO "InputDescriptor " IO "InputDerivedType", AD_UNKNOWN, .type = "b(pp~)", .from = STATEMENT,
   .to = AT(DESCRIBED, 2), .converts = true},
  {IO "InputNamelist", AD_UNKNOWN, .type = "b(pp)", .from = STATEMENT, .to = AT(ANY_MEMORY, 2), .converts = true},
  {IO "GetNewUnit " IO "GetSize " IO "GetIoLength " IO "GetIoMsg " IO "GetAsynchronousId", .arguments = "-w-",
   .type = "~(p~)"},
  {IO "InquireCharacter " IO "InquireLogical " IO "InquirePendingId " IO "InquireInteger64", .arguments = "--w",
   .type = "b(p~)"},
  {IO "Set*", .type = "b(ppl) b(pl)", .no_numbers = true},
  {IO "EnableHandlers " IO "EndIoStatement " IO "CheckUnitNumberInRange# " F "Flush " F "PauseStatement "
   F "PauseStatementInt " F "PauseStatementText " F "ProgramStart " F "ProgramEndStatement", .type = "~(~)"},

  {F "ExecuteCommandLine", AD_UNKNOWN, .type = "v(p~)", .from = AT(DESCRIBED, 1), .to = AT(PROCESS, 0)},

  // Characters.
  {F "Trim " F "Adjustl " F "Adjustr " F "Repeat", .arguments = "r-", .type = "v(pp~)", .from = AT(DESCRIBED, 2),
   .to = AT(DESCRIBED, 1)},
  {F "CharacterMin " F "CharacterMax " F "CharacterConcatenate " F "CharacterConcatenateScalar1 " F "M??valCharacter",
   .arguments = "r-", .type = "v(pp~)", .from = AT(ANY_MEMORY, 2), .to = AT(DESCRIBED, 1)},
  {F "Index " F "Scan " F "Verify " F "LenTrim", .arguments = "r-", .type = "v(pp~)"},
  {F "Index# " F "Scan# " F "Verify# " F "LenTrim#", .type = "l(pl~)"},
  {F "CharacterCompareScalar " F "CharacterCompareScalar#", .type = "i(pp~)"},

  // Arrays, to integers and logicals.
  {F "M??loc " F "M??locDim " F "M??locCharacter " F "M??locInteger# " F "M??locUnsigned# " F "M??locReal# "
   F "Findloc " F "FindlocDim " F "AllDim " F "AnyDim " F "CountDim " F "ParityDim " F "Matmul*Logical#Logical#", .arguments = "r-", .type = "v(pp~)"},
  {F "Shape " F "Lbound " F "Ubound", .arguments = "w-", .type = "v(pp~)"},
  {F "All " F "Any " F "Parity " F "DotProductLogical " F "IsAssumedSize " F "PointerIsAssociatedWith " F "ClassIs "
   F "SameTypeAs " F "ExtendsTypeOf", .type = "b(p~)"},
  {F "Count " F "Size " F "SizeDim " F "LboundDim", .type = "l(p~)"},
  {F "SumInteger# " F "ProductInteger# " F "M??valInteger# " F "DotProductInteger# " F "ModInteger# "
   F "ModuloInteger# " F "Selected*Kind " F "Selected*KindMasked", .type = "~(~) s(~)"},

  // Functions of a number that are constant between their steps.
  {F "Exponent#_# " F "Ceiling#_# " F "Floor#_# " F "Nint#_# " F "IsNaN# " F "IsFinite#", .type = "~(f) s(f)"},
  {F "Spacing# " F "Spacing#By#", .type = "f(f)"},
  {F "CpuTime", .type = "f()"},
  {F "MapException " F "fe*except " F "SupportHalting " F "SystemClockCount " F "SystemClockCountMax "
   F "SystemClockCountRate " F "ArgumentCount " F "RandomInit " F "RandomSeedDefaultPut " F "RandomSeedPut",
   .type = "~(~)", .no_numbers = true},
  {F "RandomSeedSize " F "RandomSeedGet", .arguments = "r-", .type = "v(p~)"},

  {"fortran.length_parameters", AD_REFUSED,
   .arguments = "a derived type has length parameters; give it allocatable components instead"},
  {"fortran.array_finaliser", AD_REFUSED, .arguments = "a final procedure takes an array; make it elemental"},
  {"fortran.defined_assignment", AD_REFUSED,
   .arguments = "a component of an assigned variable has a defined assignment; assign the components one by one"},
  {"fortran.stacked_components", AD_REFUSED,
   .arguments = "FORALL or WHERE assigns arrays of a derived type; use a DO loop"},
  {"fortran.derived_input", AD_REFUSED, .arguments = "READ fills a derived type; read its components"},
  {"fortran.number_kind", AD_REFUSED,
   .arguments = "an array intrinsic takes reals whose kind isn't 4 or 8; write the loop"},
  {.names = NULL},
};
// clang-format on
