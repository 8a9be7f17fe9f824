package redis

var hyperLogLogCommands []command
