import "express-session";

declare module "express-session" {
  interface SessionData {
    user: string;
    conversation: string;
  }
}
