// Preloaded into the conformance suite, whose servers would otherwise listen on every interface.
const dns = require('node:dns');
const { Server } = require('node:net');

const address = '127.0.0.1';
const { listen } = Server.prototype;
Server.prototype.listen = function (port, ...rest) {
  return listen.call(this, port, address, ...rest.filter((argument) => typeof argument === 'function'));
};

// The suite reads a server's port as soon as `listen` returns, so the address must resolve synchronously.
dns.lookup = (_host, _options, callback) => callback(null, [{ address, family: 4 }]);
