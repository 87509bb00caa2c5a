// A shop on NestJS. See docs/injection.md for how to run it.
import 'reflect-metadata';
import { NestFactory } from '@nestjs/core';
import { port } from '../injection/shop.ts';
import { AppModule } from './app.ts';

const app = await NestFactory.create(AppModule, { logger: ['error', 'warn'] });
app.enableShutdownHooks(['SIGTERM', 'SIGINT'], { useProcessExit: true });
await app.listen(port, '127.0.0.1');
console.log(`Listening on ${await app.getUrl()}`);
