package redis

var hashCommands []command
