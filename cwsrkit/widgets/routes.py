from cwsrkit.widgets.view import View


class Routes(View):
    def build(self, lowered):
        return []
