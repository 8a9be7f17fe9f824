package redis

var listCommands []command
