package errcode

// The codes that MongoDB has names for.
const (
	InternalError                             Code = 1
	BadValue                                  Code = 2
	NoSuchKey                                 Code = 4
	GraphContainsCycle                        Code = 5
	HostUnreachable                           Code = 6
	FailedToParse                             Code = 9
	UserNotFound                              Code = 11
	UnsupportedFormat                         Code = 12
	Unauthorized                              Code = 13
	TypeMismatch                              Code = 14
	Overflow                                  Code = 15
	InvalidLength                             Code = 16
	ProtocolError                             Code = 17
	AuthenticationFailed                      Code = 18
	IllegalOperation                          Code = 20
	InvalidBSON                               Code = 22
	AlreadyInitialized                        Code = 23
	LockTimeout                               Code = 24
	NamespaceNotFound                         Code = 26
	IndexNotFound                             Code = 27
	PathNotViable                             Code = 28
	InvalidPath                               Code = 30
	RoleNotFound                              Code = 31
	CannotBackfillArray                       Code = 34
	ConflictingUpdateOperators                Code = 40
	CursorNotFound                            Code = 43
	NoMatchingDocument                        Code = 47
	NamespaceExists                           Code = 48
	MaxTimeMSExpired                          Code = 50
	DollarPrefixedFieldName                   Code = 52
	InvalidIdField                            Code = 53
	NotSingleValueField                       Code = 54
	InvalidDBRef                              Code = 55
	EmptyFieldName                            Code = 56
	DottedFieldName                           Code = 57
	CommandNotFound                           Code = 59
	WriteConcernFailed                        Code = 64
	ShardKeyNotFound                          Code = 61
	ImmutableField                            Code = 66
	ShardNotFound                             Code = 70
	CannotCreateIndex                         Code = 67
	IndexAlreadyExists                        Code = 68
	InvalidOptions                            Code = 72
	InvalidNamespace                          Code = 73
	NoReplicationEnabled                      Code = 76
	UnknownReplWriteConcern                   Code = 79
	IndexOptionsConflict                      Code = 85
	IndexKeySpecsConflict                     Code = 86
	ShutdownInProgress                        Code = 91
	OperationFailed                           Code = 96
	UnsatisfiableWriteConcern                 Code = 100
	NotExactValueField                        Code = 111
	WriteConflict                             Code = 112
	CommandNotSupported                       Code = 115
	ConflictingOperationInProgress            Code = 117
	DocumentValidationFailure                 Code = 121
	CommandFailed                             Code = 125
	CappedPositionLost                        Code = 136
	JSInterpreterFailure                      Code = 139
	CursorInUse                               Code = 143
	ExceededMemoryLimit                       Code = 146
	IncompatibleCollationVersion              Code = 161
	ViewDepthLimitExceeded                    Code = 165
	CommandNotSupportedOnView                 Code = 166
	OptionNotSupportedOnView                  Code = 167
	InvalidPipelineOperator                   Code = 168
	CannotIndexParallelArrays                 Code = 171
	QueryPlanKilled                           Code = 175
	AmbiguousIndexKeyPattern                  Code = 181
	ViewPipelineMaxSizeExceeded               Code = 195
	InvalidIndexSpecificationOption           Code = 197
	CannotBuildIndexKeys                      Code = 201
	InvalidUUID                               Code = 207
	IncompleteTransactionHistory              Code = 217
	QueryFeatureNotAllowed                    Code = 224
	TransactionTooOld                         Code = 225
	CursorKilled                              Code = 237
	NotImplemented                            Code = 238
	SnapshotTooOld                            Code = 239
	ConversionFailure                         Code = 241
	SnapshotUnavailable                       Code = 246
	NoSuchTransaction                         Code = 251
	TransactionCommitted                      Code = 256
	TransactionTooLarge                       Code = 257
	InvalidResumeToken                        Code = 260
	TooManyLogicalSessions                    Code = 261
	ExceededTimeLimit                         Code = 262
	OperationNotSupportedInTransaction        Code = 263
	TooManyDocumentSequences                  Code = 266
	IndexBuildAborted                         Code = 276
	UnsatisfiableCommitQuorum                 Code = 278
	ClientDisconnect                          Code = 279
	ChangeStreamFatalError                    Code = 280
	ChangeStreamHistoryLost                   Code = 286
	TransactionExceededLifetimeLimitSeconds   Code = 290
	NoQueryExecutionPlans                     Code = 291
	QueryExceededMemoryLimitNoDiskUseAllowed  Code = 292
	APIVersionError                           Code = 322
	APIStrictError                            Code = 323
	APIMismatchError                          Code = 325
	MechanismUnavailable                      Code = 334
	UnsupportedOpQueryCommand                 Code = 352
	CannotConvertIndexToUnique                Code = 359
	CollectionUUIDMismatch                    Code = 361
	TransactionTooLargeForCache               Code = 388
	BSONObjectTooLarge                        Code = 10334
	DuplicateKey                              Code = 11000
	InterruptedAtShutdown                     Code = 11600
	Interrupted                               Code = 11601
	BackgroundOperationInProgressForNamespace Code = 12587
	MergeStageNoMatchingDocument              Code = 13113
	DatabaseDifferCase                        Code = 13297
	OutOfDiskSpace                            Code = 14031
	IDLDuplicateField                         Code = 40413
	IDLFailedToParse                          Code = 40414
	IDLUnknownField                           Code = 40415
	NotARetryableWriteCommand                 Code = 50768
)

var names = map[Code]string{
	InternalError:                             "InternalError",
	BadValue:                                  "BadValue",
	NoSuchKey:                                 "NoSuchKey",
	GraphContainsCycle:                        "GraphContainsCycle",
	HostUnreachable:                           "HostUnreachable",
	FailedToParse:                             "FailedToParse",
	UserNotFound:                              "UserNotFound",
	UnsupportedFormat:                         "UnsupportedFormat",
	Unauthorized:                              "Unauthorized",
	TypeMismatch:                              "TypeMismatch",
	Overflow:                                  "Overflow",
	InvalidLength:                             "InvalidLength",
	ProtocolError:                             "ProtocolError",
	AuthenticationFailed:                      "AuthenticationFailed",
	IllegalOperation:                          "IllegalOperation",
	InvalidBSON:                               "InvalidBSON",
	AlreadyInitialized:                        "AlreadyInitialized",
	LockTimeout:                               "LockTimeout",
	NamespaceNotFound:                         "NamespaceNotFound",
	IndexNotFound:                             "IndexNotFound",
	PathNotViable:                             "PathNotViable",
	InvalidPath:                               "InvalidPath",
	RoleNotFound:                              "RoleNotFound",
	CannotBackfillArray:                       "CannotBackfillArray",
	ConflictingUpdateOperators:                "ConflictingUpdateOperators",
	CursorNotFound:                            "CursorNotFound",
	NoMatchingDocument:                        "NoMatchingDocument",
	NamespaceExists:                           "NamespaceExists",
	MaxTimeMSExpired:                          "MaxTimeMSExpired",
	DollarPrefixedFieldName:                   "DollarPrefixedFieldName",
	InvalidIdField:                            "InvalidIdField",
	NotSingleValueField:                       "NotSingleValueField",
	InvalidDBRef:                              "InvalidDBRef",
	EmptyFieldName:                            "EmptyFieldName",
	DottedFieldName:                           "DottedFieldName",
	CommandNotFound:                           "CommandNotFound",
	WriteConcernFailed:                        "WriteConcernFailed",
	ShardKeyNotFound:                          "ShardKeyNotFound",
	ImmutableField:                            "ImmutableField",
	ShardNotFound:                             "ShardNotFound",
	CannotCreateIndex:                         "CannotCreateIndex",
	IndexAlreadyExists:                        "IndexAlreadyExists",
	InvalidOptions:                            "InvalidOptions",
	InvalidNamespace:                          "InvalidNamespace",
	NoReplicationEnabled:                      "NoReplicationEnabled",
	UnknownReplWriteConcern:                   "UnknownReplWriteConcern",
	IndexOptionsConflict:                      "IndexOptionsConflict",
	IndexKeySpecsConflict:                     "IndexKeySpecsConflict",
	ShutdownInProgress:                        "ShutdownInProgress",
	OperationFailed:                           "OperationFailed",
	UnsatisfiableWriteConcern:                 "UnsatisfiableWriteConcern",
	NotExactValueField:                        "NotExactValueField",
	WriteConflict:                             "WriteConflict",
	CommandNotSupported:                       "CommandNotSupported",
	ConflictingOperationInProgress:            "ConflictingOperationInProgress",
	DocumentValidationFailure:                 "DocumentValidationFailure",
	CommandFailed:                             "CommandFailed",
	CappedPositionLost:                        "CappedPositionLost",
	JSInterpreterFailure:                      "JSInterpreterFailure",
	CursorInUse:                               "CursorInUse",
	ExceededMemoryLimit:                       "ExceededMemoryLimit",
	IncompatibleCollationVersion:              "IncompatibleCollationVersion",
	ViewDepthLimitExceeded:                    "ViewDepthLimitExceeded",
	CommandNotSupportedOnView:                 "CommandNotSupportedOnView",
	OptionNotSupportedOnView:                  "OptionNotSupportedOnView",
	InvalidPipelineOperator:                   "InvalidPipelineOperator",
	CannotIndexParallelArrays:                 "CannotIndexParallelArrays",
	QueryPlanKilled:                           "QueryPlanKilled",
	AmbiguousIndexKeyPattern:                  "AmbiguousIndexKeyPattern",
	ViewPipelineMaxSizeExceeded:               "ViewPipelineMaxSizeExceeded",
	InvalidIndexSpecificationOption:           "InvalidIndexSpecificationOption",
	CannotBuildIndexKeys:                      "CannotBuildIndexKeys",
	InvalidUUID:                               "InvalidUUID",
	IncompleteTransactionHistory:              "IncompleteTransactionHistory",
	QueryFeatureNotAllowed:                    "QueryFeatureNotAllowed",
	TransactionTooOld:                         "TransactionTooOld",
	CursorKilled:                              "CursorKilled",
	NotImplemented:                            "NotImplemented",
	SnapshotTooOld:                            "SnapshotTooOld",
	ConversionFailure:                         "ConversionFailure",
	SnapshotUnavailable:                       "SnapshotUnavailable",
	NoSuchTransaction:                         "NoSuchTransaction",
	TransactionCommitted:                      "TransactionCommitted",
	TransactionTooLarge:                       "TransactionTooLarge",
	InvalidResumeToken:                        "InvalidResumeToken",
	TooManyLogicalSessions:                    "TooManyLogicalSessions",
	ExceededTimeLimit:                         "ExceededTimeLimit",
	OperationNotSupportedInTransaction:        "OperationNotSupportedInTransaction",
	TooManyDocumentSequences:                  "TooManyDocumentSequences",
	IndexBuildAborted:                         "IndexBuildAborted",
	UnsatisfiableCommitQuorum:                 "UnsatisfiableCommitQuorum",
	ClientDisconnect:                          "ClientDisconnect",
	ChangeStreamFatalError:                    "ChangeStreamFatalError",
	ChangeStreamHistoryLost:                   "ChangeStreamHistoryLost",
	TransactionExceededLifetimeLimitSeconds:   "TransactionExceededLifetimeLimitSeconds",
	NoQueryExecutionPlans:                     "NoQueryExecutionPlans",
	QueryExceededMemoryLimitNoDiskUseAllowed:  "QueryExceededMemoryLimitNoDiskUseAllowed",
	APIVersionError:                           "APIVersionError",
	APIStrictError:                            "APIStrictError",
	APIMismatchError:                          "APIMismatchError",
	MechanismUnavailable:                      "MechanismUnavailable",
	UnsupportedOpQueryCommand:                 "UnsupportedOpQueryCommand",
	CannotConvertIndexToUnique:                "CannotConvertIndexToUnique",
	CollectionUUIDMismatch:                    "CollectionUUIDMismatch",
	TransactionTooLargeForCache:               "TransactionTooLargeForCache",
	BSONObjectTooLarge:                        "BSONObjectTooLarge",
	DuplicateKey:                              "DuplicateKey",
	InterruptedAtShutdown:                     "InterruptedAtShutdown",
	Interrupted:                               "Interrupted",
	BackgroundOperationInProgressForNamespace: "BackgroundOperationInProgressForNamespace",
	MergeStageNoMatchingDocument:              "MergeStageNoMatchingDocument",
	DatabaseDifferCase:                        "DatabaseDifferCase",
	OutOfDiskSpace:                            "OutOfDiskSpace",
	IDLDuplicateField:                         "IDLDuplicateField",
	IDLFailedToParse:                          "IDLFailedToParse",
	IDLUnknownField:                           "IDLUnknownField",
	NotARetryableWriteCommand:                 "NotARetryableWriteCommand",
}
