package object

// ReservedType is a bucket type that only a replica has, and that no client can name. A ring keeps memcached's items in it.
const ReservedType = ""

// reservedProps are the default type's, under which the last write wins.
var reservedProps, _ = newProps(DefaultType) // the defaults are valid
