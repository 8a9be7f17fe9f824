package redis

var bitmapCommands []command
