// Importing this file on demand, rather than the package, lets the bundler drop Lambda's other commands.
export { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
export { createUnpooledHandler } from '../../models/adapters/unpooled-handler.ts';
