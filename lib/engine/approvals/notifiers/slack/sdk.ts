// A dynamic import of this module keeps the SDK out of cold starts. A dynamic import of the CommonJS SDK itself
// would have no named exports in a bundle.
export { LogLevel, WebAPIPlatformError, WebAPIRateLimitedError, WebClient } from '@slack/web-api';
