// Preloaded into tests and the processes that they start, to reject every connection to a non-loopback host.
const { Socket } = require('node:net');

const GUARD_SYMBOL = Symbol.for('stepagent.loopbackOnly');
const isLoopback = (host) => host === 'localhost' || host === '::1' || /^(::ffff:)?127\.\d+\.\d+\.\d+$/.test(host);
const createRejectionError = (host) => new Error(`Tests may connect only to loopback addresses, not to ${host}`);

/** Wraps a test's `lookup`, which may resolve any host name, but only to loopback addresses. */
const guardLookup = (lookup) => (host, options, callback) =>
  lookup(host, options, (error, addresses, family) => {
    if (error) return callback(error);
    const remoteAddress = [addresses].flat().find((entry) => !isLoopback(entry.address ?? entry));
    return remoteAddress
      ? callback(createRejectionError(remoteAddress.address ?? remoteAddress))
      : callback(null, addresses, family);
  });

if (!Socket.prototype[GUARD_SYMBOL]) {
  Socket.prototype[GUARD_SYMBOL] = true;
  const { connect } = Socket.prototype;
  Socket.prototype.connect = function (...args) {
    const [firstArgument, secondArgument] = args.flat();
    const options =
      typeof firstArgument === 'object'
        ? firstArgument
        : { host: typeof secondArgument === 'string' ? secondArgument : undefined };
    const host = options.host ?? 'localhost';
    if (options.path || isLoopback(host)) return connect.apply(this, args);
    if (options.lookup && host.endsWith('.test')) {
      options.lookup = guardLookup(options.lookup);
      return connect.apply(this, args);
    }
    this.connecting = true;
    process.nextTick(() => this.destroy(createRejectionError(host)));
    return this;
  };
}
