# /// script
# dependencies = ["textgrad==0.1.8"]
# ///
import acebench

CRITIC = "Say how the advice should change for the solver to do better at tasks like this one."


class TextGrad:
    """Revises one piece of advice with TextGrad after each task."""

    stateful = True

    def start(self):
        import textgrad

        textgrad.set_backward_engine("gpt-4o")  # the run's model answers, whatever the name
        self.advice = textgrad.Variable("Be exact.", role_description="advice for a solver")
        self.optimizer = textgrad.TGD(parameters=[self.advice])
        self.critic = textgrad.TextLoss

    def recall(self, state, task, model):
        return self.advice.value

    def update(self, state, episode, model):
        self.optimizer.zero_grad()
        self.critic(f"{CRITIC}\n\n{episode}")(self.advice).backward()
        try:
            self.optimizer.step()
        except IndexError:  # how TextGrad says that a reply lacked its tags
            model.reject()


@acebench.hookimpl
def acebench_methods():
    return {"textgrad": TextGrad}
