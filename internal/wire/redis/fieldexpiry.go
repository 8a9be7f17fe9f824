package redis

var fieldExpiryCommands []command
