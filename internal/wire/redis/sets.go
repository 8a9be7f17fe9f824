package redis

var setCommands []command
