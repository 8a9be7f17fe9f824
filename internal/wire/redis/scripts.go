package redis

var scriptCommands []command

// scripting is the scripts and functions that a server has compiled.
type scripting struct{}
