package pb

import "github.com/steledb/stele/internal/auth"

// The codes of requests. That of the reply is one more, but for a bucket's reset and a type's properties.
const (
	codeError       = 0
	codePing        = 1
	codeGetClientID = 3
	codeSetClientID = 5
	codeServerInfo  = 7
	codeGet         = 9
	codePut         = 11
	codeDelete      = 13
	codeBuckets     = 15
	codeKeys        = 17
	codeGetProps    = 19
	codeSetProps    = 21
	codeMapReduce   = 23
	codeIndex       = 25
	codeResetProps  = 29
	codeGetType     = 31
	codeSetType     = 32
	codePreflist    = 33
	codeAddCounter  = 50
	codeGetCounter  = 52
	codeFetchData   = 80
	codeUpdateData  = 82
	codeAuth        = 253
	codeStartTLS    = 255
)

type call struct {
	code byte
	name string
	// level is what it needs on its bucket or type.
	level auth.Level
	// run is nil for a call that is refused.
	run  func(*conn, *message) error
	note string
}

var calls = []call{
	{codePing, "RpbPingReq", 0, (*conn).ping, ""},
	{codeGetClientID, "RpbGetClientIdReq", 0, (*conn).getClientID, ""},
	{codeSetClientID, "RpbSetClientIdReq", 0, (*conn).setClientID, "The id has no effect."},
	{codeServerInfo, "RpbGetServerInfoReq", 0, (*conn).serverInfo, ""},
	{codeGet, "RpbGetReq", auth.Read, (*conn).get, ""},
	{codePut, "RpbPutReq", auth.Write, (*conn).put, "`asis` is refused."},
	{codeDelete, "RpbDelReq", auth.Write, (*conn).delete, ""},
	{codeBuckets, "RpbListBucketsReq", auth.Read, (*conn).listBuckets, ""},
	{codeKeys, "RpbListKeysReq", auth.Read, (*conn).listKeys, ""},
	{codeGetProps, "RpbGetBucketReq", auth.Read, (*conn).getProps, ""},
	{codeSetProps, "RpbSetBucketReq", auth.Admin, (*conn).setProps, ""},
	{codeMapReduce, "RpbMapRedReq", auth.Read, (*conn).mapReduce, "Jobs in Erlang's binary format are refused."},
	{codeIndex, "RpbIndexReq", auth.Read, (*conn).index, "`cover_context` and `return_body` are refused."},
	{codeResetProps, "RpbResetBucketReq", auth.Admin, (*conn).resetProps, ""},
	{codeGetType, "RpbGetBucketTypeReq", auth.Read, (*conn).getType, ""},
	{codeSetType, "RpbSetBucketTypeReq", auth.Admin, (*conn).setType, ""},
	{codePreflist, "RpbGetBucketKeyPreflistReq", auth.Read, (*conn).preflist, ""},
	{codeAddCounter, "RpbCounterUpdateReq", auth.Write, (*conn).addCounter, ""},
	{codeGetCounter, "RpbCounterGetReq", auth.Read, (*conn).getCounter, ""},
	{codeFetchData, "DtFetchReq", auth.Read, (*conn).fetchData, ""},
	{codeUpdateData, "DtUpdateReq", auth.Write, (*conn).updateData, ""},
	{codeAuth, "RpbAuthReq", 0, (*conn).logIn, ""},
	{codeStartTLS, "RpbStartTls", 0, (*conn).startTLS, "It needs `--tls-cert`, and then must come first."},

	{code: 27, name: "RpbSearchQueryReq"}, {code: 40, name: "RpbCSBucketReq"},
	{code: 54, name: "RpbYokozunaIndexGetReq"}, {code: 56, name: "RpbYokozunaIndexPutReq"},
	{code: 57, name: "RpbYokozunaIndexDeleteReq"}, {code: 58, name: "RpbYokozunaSchemaGetReq"},
	{code: 60, name: "RpbYokozunaSchemaPutReq"}, {code: 70, name: "RpbCoverageReq"},
	{code: 202, name: "RpbFetchReq"}, {code: 204, name: "RpbPushReq"}, {code: 206, name: "RpbMembershipReq"},
}

var callsByCode = func() (byCode [256]*call) {
	for i := range calls {
		byCode[calls[i].code] = &calls[i]
	}
	return byCode
}()
